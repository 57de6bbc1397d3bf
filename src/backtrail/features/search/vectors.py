"""Giving chunks their vectors. It computes outside transactions, and can stop anywhere and resume."""

import time
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from backtrail.base.locks import exclusive
from backtrail.core.workspace import Workspace
from backtrail.features.search import indexing
from backtrail.features.search.embedding.base import Embedder, EmbeddingUnavailable
from backtrail.features.search.embedding.choose import choose_embedder, needs_download
from backtrail.features.search.embedding.files import download_model, hub_cache, offline_variable
from backtrail.store import search_reads as reads
from backtrail.store import search_vectors as stored
from backtrail.store.database import Store
from backtrail.store.search_schema import reading, writing

_CHUNKS_AT_ONCE = 8


class Coverage(Struct, kw_only=True):
    """How many of the chunks that should have a vector have one by `model`. `made_by` names another's."""

    model: str
    embedded: int = 0
    total: int = 0
    made_by: str | None = None

    @property
    def is_complete(self) -> bool:
        return self.embedded >= self.total


def model_key(name: str, embedder: Embedder) -> str:
    return f"{name}@{embedder.identity()}"


def name_in(key: str) -> str:
    return key.rpartition("@")[0]


def coverage(store: Store, model: str) -> Coverage:
    with reading(store) as has_index:
        if not has_index:
            return Coverage(model=model)
        (embedded, total), maker = stored.count_vectors(store), stored.stored_model(store)
    if maker and name_in(maker.name) != model:
        return Coverage(model=model, total=total, made_by=name_in(maker.name))
    return Coverage(model=model, embedded=embedded, total=total)


def fetch_model(workspace: Workspace, announce: Callable[[str], object]) -> None:
    """Download the model, unless it is here already or a variable forbids it."""
    name = workspace.settings.embed_model
    if needs_download(workspace) and not offline_variable(workspace.env):
        announce(
            f"Downloading the embedding model {name} from Hugging Face into {hub_cache(workspace.env)}. "
            "Nothing of yours is sent; BACKTRAIL_OFFLINE=1 forbids this."
        )
        download_model(name, workspace.env)


def fill_vectors(
    workspace: Workspace,
    *,
    budget: float | None = None,
    wait: float | None = 0,
    should_stop: Callable[[], bool] = lambda: False,
) -> Coverage:
    """Embed the indexed chunks that have no vector, for up to `budget` seconds. It never downloads.

    If another process is doing so, it waits `wait` seconds for its turn, or with None for ever, and shows
    that one's progress. A model that cannot be used is a warning.
    """
    store, started = workspace.store, time.monotonic()
    deadline = None if budget is None else started + budget
    while True:
        with exclusive(workspace.paths.store_lock("embed"), 0 if wait == 0 else 0.5) as won:
            if won:
                try:
                    _fill(workspace, "all", lambda: _is_past(deadline) or should_stop())
                except EmbeddingUnavailable as error:
                    workspace.warn(str(error))
        covered = coverage(store, workspace.settings.embed_model)
        if won or (wait is not None and time.monotonic() - started >= wait):
            return covered
        if workspace.progress:
            workspace.progress("Embedding in another process", covered.embedded, covered.total)


def embed_notes(workspace: Workspace, *, budget: float | None = None) -> bool:
    """Index and embed the notes alone, and return whether all have vectors. It never downloads."""
    deadline = None if budget is None else time.monotonic() + budget
    indexing.catch_up_notes(workspace)
    try:
        return _fill(workspace, "notes", lambda: _is_past(deadline))
    except EmbeddingUnavailable:
        return False


def _is_past(deadline: float | None) -> bool:
    return deadline is not None and time.monotonic() >= deadline


def _fill(workspace: Workspace, which: Literal["all", "notes"], should_stop: Callable[[], bool]) -> bool:
    store, embedder = workspace.store, choose_embedder(workspace)
    key = model_key(workspace.settings.embed_model, embedder)
    _adopt(store, key, embedder)
    with reading(store) as has_index:
        missing = stored.chunks_without_vectors(store, only_notes=which == "notes") if has_index else []
        done, total = (
            stored.count_vectors(store) if has_index and missing and which == "all" else (0, len(missing))
        )
    for start in range(0, len(missing), _CHUNKS_AT_ONCE):
        batch = missing[start : start + _CHUNKS_AT_ONCE]
        if should_stop() or not _embed(store, key, embedder, batch):
            return False
        if workspace.progress:
            workspace.progress("Embedding", done + start + len(batch), total)
    return True


def _adopt(store: Store, key: str, embedder: Embedder) -> None:
    """Another model's vectors go only once this one has shown that it works."""
    with reading(store) as has_index:
        maker = stored.stored_model(store) if has_index else None
    if not maker or maker.name != key:
        from backtrail.features.search.embedding.calibration import make_probes

        probes = make_probes(embedder)
        with writing(store):
            if not (maker := stored.stored_model(store)) or maker.name != key:
                stored.start_afresh(store, key, probes)


def _embed(store: Store, key: str, embedder: Embedder, batch: list[int]) -> bool:
    """False if the vectors were dropped meanwhile, or given to another model."""
    from backtrail.features.search.embedding.calibration import Calibration
    from backtrail.features.search.vector_cache import quantize

    with reading(store) as has_index:
        if not has_index or not (maker := stored.stored_model(store)) or maker.name != key:
            return False
        texts = {chunk: each.text for chunk, each in reads.load_chunks(store, batch).items()}
    if texts:
        vectors = embedder.embed(list(texts.values()))
        if vectors.shape[1] != Calibration(maker.probes).dimensions:
            raise EmbeddingUnavailable(f"{name_in(key)} changed while in use. Run `backtrail index` again.")
        rows = [(*item, *quantize(vector)) for item, vector in zip(texts.items(), vectors, strict=True)]
        with writing(store):
            stored.save_vectors(store, key, rows)
    return True

"""What `doctor` says of the search index, the embedding model and the vectors."""

from collections.abc import Iterator

from backtrail.base.text.prose import count
from backtrail.core.workspace import Workspace
from backtrail.features.search.embedding import files
from backtrail.features.search.embedding.base import EmbeddingUnavailable
from backtrail.features.search.embedding.choose import choose_embedder, lacks_runtime, needs_download
from backtrail.features.search.vectors import coverage, model_key
from backtrail.model import Check
from backtrail.store import search_vectors, search_writes
from backtrail.store.search_schema import is_damaged, reading

_INDEX = "Run `backtrail index`."


def checks(workspace: Workspace) -> Iterator[Check]:
    model, key = _check_model(workspace)
    yield model
    if workspace.paths.store.is_file():
        yield _check_index(workspace)
        if not lacks_runtime(workspace):
            yield _check_vectors(workspace, key)


def _check_model(workspace: Workspace) -> tuple[Check, str | None]:
    label, name = "search: model", workspace.settings.embed_model
    if needs_download(workspace) and not lacks_runtime(workspace):
        variable = files.offline_variable(workspace.env)
        fix = f"Unset {variable} and run `backtrail index`." if variable else _INDEX
        return Check(label, "warn", f"{name} is not downloaded, so search uses keywords alone", fix), None
    try:
        embedder = choose_embedder(workspace)
        key = model_key(name, embedder)
    except EmbeddingUnavailable as error:
        cause, _, fix = workspace.clean.path(str(error)).rpartition(". ")
        return Check(label, "warn", cause or fix, fix), None
    return Check(
        label, "ok", f"{name}, {'in-process' if files.runs_in_process(name) else 'through Ollama'}"
    ), key


def _check_index(workspace: Workspace) -> Check:
    label, store = "search: index", workspace.store
    with reading(store) as has_index:
        if not has_index:
            return Check(label, "ok", "not built yet: the first search builds it")
        if is_damaged(store):
            return Check(label, "fail", "its terms and its text disagree", "Run `backtrail doctor --repair`.")
        behind = {
            *search_writes.stale_sessions(store),
            *(b.session for b in search_writes.waiting_blocks(store)),
        }
    return Check(
        label, "ok", f"{count(len(behind), 'session')} to add at the next search" if behind else "up to date"
    )


def _check_vectors(workspace: Workspace, key: str | None) -> Check:
    label, store = "search: vectors", workspace.store
    with reading(store) as has_index:
        covered = coverage(store, workspace.settings.embed_model)
        maker = search_vectors.stored_model(store) if has_index else None
    if covered.made_by or (maker and key and maker.name != key):
        made_by = covered.made_by or f"an earlier version of {covered.model}"
        return Check(label, "warn", f"made by {made_by}, but embed_model is {covered.model}", _INDEX)
    detail = f"{covered.embedded} of {count(covered.total, 'chunk')} embedded"
    return Check(label, "ok", detail) if covered.is_complete else Check(label, "warn", detail, _INDEX)

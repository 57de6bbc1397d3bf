"""Scoring by meaning, with whatever vectors there are. Without any, neither numpy nor a model is loaded."""

import threading
from typing import TYPE_CHECKING

from backtrail.base.log import ignoring
from backtrail.core.workspace import Workspace
from backtrail.features.search.embedding.base import EmbeddingUnavailable
from backtrail.features.search.embedding.choose import choose_embedder, missing_model, needs_download
from backtrail.features.search.scope import SearchScope
from backtrail.features.search.vectors import model_key, name_in
from backtrail.store import search_vectors as stored
from backtrail.store.search_schema import reading
from backtrail.store.search_vectors import StoredModel

if TYPE_CHECKING:
    from backtrail.features.search.embedding.base import Vectors
    from backtrail.features.search.embedding.calibration import Calibration
    from backtrail.features.search.nearness import Nearness
    from backtrail.features.search.vector_cache import Matrix


def warm_up(workspace: Workspace) -> bool:
    """Load the model and the vectors for every thread of this process. False if it has to use keywords."""
    with reading(workspace.store) as has_index, ignoring(EmbeddingUnavailable):
        if has_index:
            _embed_query(workspace, "ready")
            return True
    return False


def start_loading_model(workspace: Workspace) -> None:
    """If a search is going to need it, load it on another core while this thread refreshes."""

    def load() -> None:
        with ignoring(EmbeddingUnavailable):  # the search meets the same fault, and reports it
            choose_embedder(workspace)

    with reading(workspace.store) as has_index, ignoring(EmbeddingUnavailable):
        if has_index:
            _stored_model(workspace)
            threading.Thread(target=load).start()


def find_nearness(scope: SearchScope, text: str) -> "Nearness":
    """Call it inside `reading`. Raises `EmbeddingUnavailable`."""
    embedded = _embed_query(scope.workspace, text)
    from backtrail.features.search.nearness import Nearness

    return Nearness(scope, text, *embedded)


def _stored_model(workspace: Workspace) -> StoredModel:
    name, model = workspace.settings.embed_model, stored.stored_model(workspace.store)
    if needs_download(workspace):
        raise missing_model(workspace)
    if model and name_in(model.name) != name:
        raise _made_by_another(model)
    if not model or not stored.last_serial(workspace.store):
        raise EmbeddingUnavailable(
            "There are no vectors yet. Run `backtrail index` to search by meaning too."
        )
    return model


def _embed_query(workspace: Workspace, text: str) -> tuple["Vectors", "Matrix", "Calibration"]:
    """Its vector, and what to compare that with."""
    model = _stored_model(workspace)
    from backtrail.features.search.embedding.calibration import Calibration
    from backtrail.features.search.vector_cache import load_matrix

    calibration = Calibration(model.probes)
    matrix = load_matrix(workspace.store, model, calibration.dimensions)
    embedder = choose_embedder(workspace)
    if model.name != model_key(workspace.settings.embed_model, embedder):
        raise _made_by_another(model)
    if len(query := embedder.embed_query(text)) != calibration.dimensions:
        raise _made_by_another(model)
    return query, matrix, calibration


def _made_by_another(model: StoredModel) -> EmbeddingUnavailable:
    return EmbeddingUnavailable(
        f"The vectors are from another model, {name_in(model.name)}. Run `backtrail index` to rebuild them."
    )

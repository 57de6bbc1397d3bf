"""The model that `embed_model` names. One that runs in this process is loaded once, for all threads."""

import threading
from pathlib import Path

from backtrail.core.workspace import Workspace
from backtrail.features.search.embedding import files
from backtrail.features.search.embedding.base import Embedder, EmbeddingUnavailable
from backtrail.features.search.embedding.local import LocalEmbedder

_loaded: dict[tuple[Path, int], LocalEmbedder] = {}
_loading = threading.Lock()


def choose_embedder(workspace: Workspace) -> Embedder:
    """It downloads nothing and contacts nothing."""
    name = workspace.settings.embed_model
    if not files.runs_in_process(name):
        return _ollama(workspace, name)
    folder = files.find_model(name, workspace.env)
    if not folder or not (weights := files.weights_in(folder)):
        raise missing_model(workspace)
    key = (weights, weights.stat().st_mtime_ns)
    with _loading:
        if key not in _loaded:
            refetch = f"Delete {files.cached_folder(name, workspace.env)} and run `backtrail index`."
            _loaded.clear()
            _loaded[key] = LocalEmbedder(
                folder, weights, refetch if files.is_on_hub(name) else "Change embed_model."
            )
        return _loaded[key]


def needs_download(workspace: Workspace) -> bool:
    name = workspace.settings.embed_model
    return files.is_on_hub(name) and not files.find_model(name, workspace.env)


def missing_model(workspace: Workspace) -> EmbeddingUnavailable:
    name = workspace.settings.embed_model
    if not files.is_on_hub(name):
        return EmbeddingUnavailable(f"{name} has no tokenizer.json and model.onnx. Change embed_model.")
    variable = files.offline_variable(workspace.env)
    fix = f"Unset {variable} and run `backtrail index`" if variable else "Run `backtrail index`"
    return EmbeddingUnavailable(f"The embedding model is not downloaded. {fix} to search by meaning too.")


def _ollama(workspace: Workspace, name: str) -> Embedder:
    from backtrail.core.llm.errors import ModelError
    from backtrail.core.llm.ollama_host import ollama_server
    from backtrail.features.search.embedding.ollama import OllamaEmbedder

    try:
        server = ollama_server(workspace.env, named=workspace.settings.summarizer == "ollama")
    except ModelError as error:
        raise EmbeddingUnavailable(str(error)) from error
    return OllamaEmbedder(server, name, workspace.settings.chat_timeout)

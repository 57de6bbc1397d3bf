"""The model that `embed_model` names. One that runs in this process is loaded once, for all threads."""

import sys
import threading
from importlib.util import find_spec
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
    if lacks_runtime(workspace) or not folder or not (weights := files.weights_in(folder)):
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


def lacks_runtime(workspace: Workspace) -> bool:
    """onnxruntime is installed only where it has a wheel."""
    return files.runs_in_process(workspace.settings.embed_model) and not find_spec("onnxruntime")


def needs_download(workspace: Workspace) -> bool:
    """Whether the model, or what runs it, is not on this machine."""
    name = workspace.settings.embed_model
    return lacks_runtime(workspace) or (files.is_on_hub(name) and not files.find_model(name, workspace.env))


def missing_model(workspace: Workspace) -> EmbeddingUnavailable:
    name = workspace.settings.embed_model
    if lacks_runtime(workspace):
        return EmbeddingUnavailable(
            f"Search uses keywords alone: onnxruntime is not installed, since it has no wheel for Python "
            f"{sys.version_info.major}.{sys.version_info.minor} on some systems. "
            "Install backtrail with Python 3.13, or set embed_model to one of Ollama's models."
        )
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

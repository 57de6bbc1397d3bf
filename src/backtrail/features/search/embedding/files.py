"""Finding an in-process model's files, and downloading them. Looking does not import the hub's client."""

import os
from collections.abc import Mapping
from pathlib import Path

from backtrail.base.paths import expand, home_folder, path_variable
from backtrail.base.text.prose import clip
from backtrail.features.search.embedding.base import EmbeddingUnavailable

TOKENIZER_FILE = "tokenizer.json"
# The first is the one that is downloaded.
_WEIGHT_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_HUB_OWNER = "Xenova/"
# Everyone gets the weights that were tested, whatever is uploaded later.
_REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
_SWITCHED_OFF = ("", "0", "false", "no", "off")


def is_on_hub(name: str) -> bool:
    return name.startswith(_HUB_OWNER)


def runs_in_process(name: str) -> bool:
    """A hub model or a folder. Any other name is one of Ollama's."""
    return is_on_hub(name) or name.startswith("~") or os.path.isabs(name)


def offline_variable(env: Mapping[str, str]) -> str | None:
    """The variable that forbids downloads, if one is set."""
    names = ("BACKTRAIL_OFFLINE", "HF_HUB_OFFLINE")
    return next((name for name in names if env.get(name, "").strip().lower() not in _SWITCHED_OFF), None)


def hub_cache(env: Mapping[str, str]) -> Path:
    cache = path_variable(env, "XDG_CACHE_HOME") or home_folder(env) / ".cache"
    return (
        path_variable(env, "HF_HUB_CACHE") or (path_variable(env, "HF_HOME") or cache / "huggingface") / "hub"
    )


def cached_folder(name: str, env: Mapping[str, str]) -> Path:
    return hub_cache(env) / f"models--{name.replace('/', '--')}"


def weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHT_FILES if os.path.isfile(folder / name)), None)


def find_model(name: str, env: Mapping[str, str]) -> Path | None:
    """The folder that holds both its tokenizer and its weights."""
    if is_on_hub(name):
        folders = sorted(cached_folder(name, env).glob("snapshots/*"))
        folders.sort(key=lambda folder: folder.name != _REVISIONS.get(name))
    else:
        folders = [expand(name, home_folder(env))]
    return next((f for f in folders if os.path.isfile(f / TOKENIZER_FILE) and weights_in(f)), None)


def download_model(name: str, env: Mapping[str, str]) -> Path:
    if variable := offline_variable(env):
        raise EmbeddingUnavailable(
            f"{variable} forbids downloading {name}. Unset it and run `backtrail index`."
        )
    for switch in ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_PROGRESS_BARS"):
        os.environ.setdefault(switch, "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import hf_hub_download

    try:
        for file in (_WEIGHT_FILES[0], TOKENIZER_FILE):
            path = hf_hub_download(
                name,
                file,
                revision=_REVISIONS.get(name),
                cache_dir=hub_cache(env),
                endpoint=env.get("HF_ENDPOINT") or None,
                token=False,
            )
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        reason = clip(str(error.__cause__ or error), 160).rstrip(".") or type(error).__name__
        raise EmbeddingUnavailable(
            f"Could not download {name} ({reason}). Check the network and run `backtrail index` again."
        ) from error
    return Path(path).parent

"""A real Ollama server on a port of its own. Run as a module, this downloads and imports its two models."""

import hashlib
import os
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from backtrail.core.llm.http import Server, Unreachable
from tests.support.sandbox import TOOLS

CHAT_MODEL = "smollm2-135m"
EMBED_MODEL = "minilm"

_FOLDER = TOOLS / "ollama"
_PROGRAM = _FOLDER / "env" / "bin" / "ollama"
_IMPORTED = _FOLDER / "imported"
_FILES = [
    "config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
]
_MODELS = {
    CHAT_MODEL: ("HuggingFaceTB/SmolLM2-135M-Instruct", [*_FILES, "generation_config.json"]),
    EMBED_MODEL: (
        "sentence-transformers/all-MiniLM-L6-v2",
        [*_FILES, "modules.json", "1_Pooling/config.json"],
    ),
}


class RealOllama:
    def __enter__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url = f"http://{self.address}"
        self.env = {"OLLAMA_HOST": self.address, "OPENAI_BASE_URL": f"{self.url}/v1"}
        self._home = tempfile.TemporaryDirectory()
        log = Path(self._home.name) / "log"
        env = {
            "PATH": f"{_PROGRAM.parent}{os.pathsep}{os.defpath}",
            "HOME": self._home.name,
            "OLLAMA_HOST": self.address,
            "OLLAMA_MODELS": str(_FOLDER / "models"),
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_NOPRUNE": "1",
        }
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [_PROGRAM, "serve"], env=env, stdout=output, stderr=output, start_new_session=True
            )
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(Unreachable):
                Server(self.url).call("/api/version", timeout=120)
                return self
            time.sleep(0.1)
        failure = f"Ollama did not start:\n{log.read_text()}"
        self.__exit__()
        raise RuntimeError(failure)

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)  # its model runners too
        self._process.wait()
        self._home.cleanup()

    def import_model(self, name, repository, files):
        """`ollama create` leaves out files in subfolders, so they go through the API."""
        from huggingface_hub import hf_hub_download

        digests = {}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for file in files:
            content = Path(
                hf_hub_download(repository, file, local_dir=f"{self._home.name}/{name}")
            ).read_bytes()
            digests[file] = f"sha256:{hashlib.sha256(content).hexdigest()}"
            with suppress(OSError):  # it hangs up on a file that it has; a missing one fails below
                opener.open(f"{self.url}/api/blobs/{digests[file]}", content).close()
        # One thread is quicker than several on a machine that is running other tests.
        parameters = {"num_thread": 1, "seed": 1}
        request = {"model": name, "files": digests, "parameters": parameters, "stream": False}
        Server(self.url).call("/api/create", request, timeout=900)


@pytest.fixture(scope="module")
def running_ollama():
    if not _IMPORTED.exists():
        pytest.skip("Ollama and its test models are not installed: .ci/tools/ollama.sh does that")
    with RealOllama() as server:
        yield server


@pytest.fixture
def real_ollama(running_ollama, env, monkeypatch):
    """Ollama's and OpenAI's addresses point at it. List it before `workspace`, which copies them."""
    for name, value in running_ollama.env.items():
        monkeypatch.setenv(name, value)
    return running_ollama


if __name__ == "__main__" and not _IMPORTED.exists():
    with RealOllama() as ollama:
        for model, origin in _MODELS.items():
            ollama.import_model(model, *origin)
    _IMPORTED.touch()

"""A mean-pooled sentence model, run by onnxruntime on one core."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zlib import crc32

from backtrail.base.text.prose import clip
from backtrail.features.search.embedding.base import EmbeddingUnavailable, unit_length
from backtrail.features.search.embedding.files import TOKENIZER_FILE

if TYPE_CHECKING:
    from backtrail.features.search.embedding.base import Vectors

# What MiniLM was trained on. Its tokenizer file would cut at 128 without a word.
TOKEN_WINDOW = 256
_SAMPLE_BYTES = 1 << 16


def weights_identity(weights: Path) -> str:
    with weights.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(size // 2)
        return f"{size}-{crc32(file.read(_SAMPLE_BYTES)):08x}"


class LocalEmbedder:
    def __init__(self, folder: Path, weights: Path, fix: str) -> None:
        """`fix` is what to tell the user if the files cannot be used."""
        from concurrent.futures import ThreadPoolExecutor

        self._folder, self._fix = folder, fix
        try:
            self._identity = weights_identity(weights)
            with ThreadPoolExecutor(1) as beside:  # both load without the interpreter's lock
                tokenizer = beside.submit(_open_tokenizer, folder / TOKENIZER_FILE)
                self._session = _open_session(weights)
                self._tokenizer = tokenizer.result()
        except ImportError as error:
            raise EmbeddingUnavailable(
                f"{error.name} cannot be loaded here. Set embed_model to one of Ollama's models."
            ) from error
        except Exception as error:  # neither library has an error family
            raise self._unusable(error) from error
        self._inputs = [each.name for each in self._session.get_inputs()]

    def identity(self) -> str:
        return self._identity

    def embed(self, texts: Sequence[str]) -> "Vectors":
        import numpy as np

        # One at a time: a quantized model scales by the whole batch, which would make vectors depend on it.
        return np.stack([self.embed_query(text) for text in texts])

    def embed_query(self, text: str) -> "Vectors":
        """A text past the window is read in equal parts, so that its end counts too."""
        import numpy as np

        try:
            first, *tokens, last = self._tokenizer.encode(text).ids
            count = max(1, -(-len(tokens) // (TOKEN_WINDOW - 2)))
            parts = np.array_split(np.array(tokens, dtype=np.int64), count)
            return unit_length(np.sum([self._pool([first, *part, last]) for part in parts], axis=0))
        except Exception as error:
            raise self._unusable(error) from error

    def _pool(self, tokens: list[int]) -> "Vectors":
        import numpy as np

        ids = np.array([tokens], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        return unit_length(states[0].mean(axis=0) if states.ndim == 3 else states[0])

    def _unusable(self, error: Exception) -> EmbeddingUnavailable:
        reason = clip(str(error), 120).rstrip(".")
        return EmbeddingUnavailable(f"The model in {self._folder} cannot be used ({reason}). {self._fix}")


def _open_session(weights: Path) -> Any:
    # Its official builds report to their maker, and store a device id, unless this is set before the import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])


def _open_tokenizer(path: Path) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.truncation = tokenizer.padding = None
    return tokenizer.compile()

"""What search needs of an embedding model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from backtrail.errors import BacktrailError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]


class EmbeddingUnavailable(BacktrailError):
    """The model cannot be used just now. Search then runs on keywords."""


class Embedder(Protocol):
    """Safe to share between threads. Vectors have unit length, and stand for the whole of their text."""

    def identity(self) -> str:
        """Changes when the same name comes to mean another model."""

    def embed(self, texts: Sequence[str]) -> "Vectors": ...

    def embed_query(self, text: str) -> "Vectors": ...


def unit_length(vectors: "Vectors") -> "Vectors":
    import numpy as np

    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)

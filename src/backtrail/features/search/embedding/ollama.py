"""An embedding model that Ollama serves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from backtrail.core.llm.errors import ModelError, ModelTimeout
from backtrail.core.llm.http import Server, StatusError
from backtrail.features.search.embedding.base import EmbeddingUnavailable, unit_length

if TYPE_CHECKING:
    from backtrail.features.search.embedding.base import Vectors

_QUERY_SECONDS = 5
_SHORTEST_PART = 16
# What some models were trained to see before a document and before a query.
_PREFIXES = {
    "nomic-embed-text": ("search_document: ", "search_query: "),
    "mxbai-embed-large": ("", "Represent this sentence for searching relevant passages: "),
}


class _TooLong(EmbeddingUnavailable):
    pass


class OllamaEmbedder:
    def __init__(self, server: Server, name: str, timeout: float) -> None:
        self._server, self._name, self._timeout = server, name, timeout
        self._before_text, self._before_query = _PREFIXES.get(name.partition(":")[0], ("", ""))

    def identity(self) -> str:
        # Ollama also gives vectors for a chat model, but they are of no use.
        abilities = self._call("/api/show", {"model": self._name}, _QUERY_SECONDS).get("capabilities")
        if isinstance(abilities, list) and "embedding" not in abilities:
            raise EmbeddingUnavailable(
                f"{self._name} is not an embedding model. Set embed_model to one, such as nomic-embed-text."
            )
        listed = self._call("/api/tags", None, _QUERY_SECONDS).get("models")
        for model in listed if isinstance(listed, list) else []:
            if isinstance(model, dict) and model.get("name") in (self._name, f"{self._name}:latest"):
                return str(model.get("digest", ""))[:12]
        return ""

    def embed(self, texts: Sequence[str]) -> "Vectors":
        return self._embed(texts, self._before_text, self._timeout)

    def embed_query(self, text: str) -> "Vectors":
        vector: Vectors = self._embed([text], self._before_query, _QUERY_SECONDS)[0]
        return vector

    def _embed(self, texts: Sequence[str], prefix: str, timeout: float) -> "Vectors":
        """A text past the model's window is read in halves. Left to itself, Ollama drops the end."""
        import numpy as np

        try:
            return self._request([prefix + text for text in texts], timeout)
        except _TooLong:
            if len(texts) > 1:
                return np.concatenate([self._embed([text], prefix, timeout) for text in texts])
            if len(text := texts[0]) < _SHORTEST_PART:
                raise
        halves = self._embed([text[: len(text) // 2], text[len(text) // 2 :]], prefix, timeout)
        return unit_length(halves.sum(axis=0, keepdims=True))

    def _request(self, texts: list[str], timeout: float) -> "Vectors":
        import numpy as np

        reply = self._call("/api/embed", {"model": self._name, "input": texts, "truncate": False}, timeout)
        try:
            vectors = np.array(reply.get("embeddings"), dtype=np.float32)
        except (TypeError, ValueError):
            vectors = np.empty(0, dtype=np.float32)
        if (
            vectors.ndim != 2
            or len(vectors) != len(texts)
            or not vectors.size
            or not np.isfinite(vectors).all()
        ):
            raise EmbeddingUnavailable(
                f"Ollama gave no vector for a text. Check that {self._name} is an embedding model."
            )
        return unit_length(vectors)

    def _call(self, path: str, body: Any, timeout: float) -> dict[str, Any]:
        try:
            return self._server.call(path, body, timeout=timeout)
        except StatusError as error:
            if error.status == 404:
                message = f"Ollama has no model {self._name}. Run `ollama pull {self._name}`."
                raise EmbeddingUnavailable(message) from error
            raise (_TooLong if "context length" in error.detail else EmbeddingUnavailable)(
                str(error)
            ) from error
        except ModelTimeout as error:
            message = f"Ollama gave no vectors within {timeout:g} s. Try again once it is less busy."
            raise EmbeddingUnavailable(message) from error
        except ModelError as error:
            raise EmbeddingUnavailable(str(error)) from error

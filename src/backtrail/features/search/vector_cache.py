"""A store's vectors in memory, shared by the threads of a process and kept current by what changed."""

import threading
from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from backtrail.store import search_vectors as stored
from backtrail.store.database import Store
from backtrail.store.search_schema import OWNER_SHIFT
from backtrail.store.search_vectors import StoredModel

_ROWS_AT_ONCE = 4096
# Few enough that their floats stay in the processor's cache.
_SCANNED_AT_ONCE = 256


class Matrix(Struct, frozen=True):
    """One row for each vector. `owners[places[row]]` owns `chunks[row]`. `order` sorts the rows by chunk."""

    state: tuple[int, int, int]
    serials: NDArray[np.int64]
    chunks: NDArray[np.int64]
    scales: NDArray[np.float32]
    vectors: NDArray[np.int8]
    owners: NDArray[np.int64]
    places: NDArray[np.intp]
    order: NDArray[np.intp]

    def cosines(self, query: NDArray[np.float32]) -> NDArray[np.float32]:
        products = np.empty(len(self.vectors), dtype=np.float32)
        for start in range(0, len(products), _SCANNED_AT_ONCE):
            rows = slice(start, start + _SCANNED_AT_ONCE)
            np.dot(self.vectors[rows].astype(np.float32), query, out=products[rows])
        return products * self.scales


_matrices: dict[Path, Matrix] = {}
_updating = threading.Lock()


def quantize(vector: NDArray[np.float32]) -> tuple[float, bytes]:
    """A byte for each number, and the scale that gives the bytes unit length again."""
    small = np.rint(vector * (127 / max(float(np.abs(vector).max()), 1e-12)))
    return 1 / max(float(np.linalg.norm(small)), 1), small.astype(np.int8).tobytes()


def load_matrix(store: Store, model: StoredModel, dimensions: int) -> Matrix:
    """The vectors as the caller's view of the store has them. Call it inside `reading`."""
    state = (model.epoch, model.removed, stored.last_serial(store))
    with _updating:
        held = _matrices.get(store.path)
        if held is None or held.state != state:
            held = _update(store, state, held if held and held.state[0] == model.epoch else None, dimensions)
            _matrices.clear()
            _matrices[store.path] = held
        return held


def _update(store: Store, state: tuple[int, int, int], held: Matrix | None, dimensions: int) -> Matrix:
    live = np.sort(np.array(stored.serials(store), dtype=np.int64))
    chunks, scales = np.empty(len(live), dtype=np.int64), np.empty(len(live), dtype=np.float32)
    vectors = np.empty((len(live), dimensions), dtype=np.int8)
    done = 0
    if held:
        kept = np.flatnonzero(np.isin(held.serials, live))
        # A thread with an older view may still see vectors that are no longer held. Then all are read again.
        if np.array_equal(held.serials[kept], live[: len(kept)]):
            done = len(kept)
            chunks[:done], scales[:done] = held.chunks[kept], held.scales[kept]
            np.take(held.vectors, kept, axis=0, out=vectors[:done], mode="clip")
    while done < len(live):
        _, new_chunks, new_scales, blobs = zip(
            *stored.vectors_after(store, int(live[done]) - 1, _ROWS_AT_ONCE), strict=True
        )
        rows = slice(done, done + len(blobs))
        chunks[rows], scales[rows] = new_chunks, new_scales
        vectors[rows] = np.frombuffer(b"".join(blobs), dtype=np.int8).reshape(len(blobs), dimensions)
        done += len(blobs)
    owners, places = np.unique(chunks >> OWNER_SHIFT, return_inverse=True)
    return Matrix(state, live, chunks, scales, vectors, owners, places, np.argsort(chunks))

"""How near in meaning each chunk and each session is to a query. Unrelated text has a cosine of 0."""

import numpy as np
from numpy.typing import NDArray

from backtrail.base.text.terms import words
from backtrail.features.search.embedding.calibration import Calibration
from backtrail.features.search.ranking import Similar
from backtrail.features.search.scope import SearchScope
from backtrail.features.search.vector_cache import Matrix
from backtrail.store.search_schema import NOTES, OWNER_SHIFT

# What a hit needs when it shares no word with the query. There are far fewer notes to match by chance.
_LEAST_COSINE = 0.28
_LEAST_NOTE_COSINE = 0.2
_LEAST_SHARE_OF_BEST = 0.75
_NOISE_COSINE = 0.5

# A session is about what it opens with and what it dwells on, not only about its one nearest chunk.
_OPENING = 0.2
_MEAN = 0.15
# The best of many chunks is nearer by chance than the best of a few. This is for each factor of e.
_LUCK = 0.02


class Nearness:
    def __init__(
        self,
        scope: SearchScope,
        text: str,
        query: NDArray[np.float32],
        matrix: Matrix,
        calibration: Calibration,
    ) -> None:
        floor = calibration.floor
        kept = np.isin(matrix.owners, list(scope.credit))[matrix.places]
        if outside := scope.period.chunks_outside:
            kept &= ~np.isin(matrix.chunks, list(outside))
        rows = matrix.order[kept[matrix.order]]
        self._chunks = matrix.chunks[rows]
        self._cosines = (matrix.cosines(query)[rows] - np.float32(floor)) / np.float32(1 - floor)
        best = float(self._cosines.max(initial=0))
        # Keyboard noise is near every hash and id in a history, but nearer still to other noise.
        is_noise = (float(calibration.noise @ query) - floor) / (1 - floor) > min(_NOISE_COSINE, best)
        self.is_noise = is_noise or not any(word.isalpha() for word in words(text))
        self._least = max(_LEAST_COSINE, _LEAST_SHARE_OF_BEST * best)

    def is_convincing(self, owner: int, cosine: float) -> bool:
        """Whether it makes a hit with no word in common."""
        return not self.is_noise and cosine >= (_LEAST_NOTE_COSINE if owner > NOTES else self._least)

    def by_owner(self) -> dict[int, Similar]:
        if not len(self._chunks):
            return {}
        cosines = self._cosines
        owners, starts, counts = np.unique(self._chunks >> OWNER_SHIFT, return_index=True, return_counts=True)
        best = np.maximum.reduceat(cosines, starts)
        best_rows = np.flatnonzero(cosines == np.repeat(best, counts))
        nearest = self._chunks[best_rows[np.searchsorted(best_rows, starts)]]
        meaning = (
            (1 - _OPENING - _MEAN) * best
            + _OPENING * cosines[starts]
            + _MEAN * np.add.reduceat(cosines, starts) / counts
            - _LUCK * np.log(counts)
        )
        return {
            owner: Similar(chunk, cosine, overall, self.is_convincing(owner, cosine))
            for owner, chunk, cosine, overall in zip(
                owners.tolist(), nearest.tolist(), best.tolist(), meaning.tolist(), strict=True
            )
        }

    def nearest_chunks(self, count: int) -> list[int]:
        found: list[int] = self._chunks[np.argsort(-self._cosines)[:count]].tolist()
        return found

    def cosine(self, chunk: int) -> float | None:
        row = int(np.searchsorted(self._chunks, chunk))
        return float(self._cosines[row]) if row < len(self._chunks) and self._chunks[row] == chunk else None

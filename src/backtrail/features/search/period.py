"""The time that a search is limited to, and which text of a session lies outside it."""

import math
from collections.abc import Iterable, Mapping

from backtrail.store import search_reads as reads
from backtrail.store.database import Store
from backtrail.store.search_reads import StoredChunk
from backtrail.store.search_schema import OWNER_SHIFT


class Period:
    """A session can run for days, so a date limits its turns. Titles and undated turns are always inside."""

    def __init__(self, store: Store, since: float | None, until: float | None) -> None:
        self._store, self.since, self.until = store, since, until
        self._start = -math.inf if since is None else since
        self._end = math.inf if until is None else until
        self.turns_outside: dict[int, set[int]] = {}
        self.chunks_outside: set[int] = set()
        self.chunks_astride: set[int] = set()

    @property
    def is_limited(self) -> bool:
        return self.since is not None or self.until is not None

    def holds(self, at: float) -> bool:
        return self._start <= at < self._end

    def holds_turn(self, owner: int, turn: int) -> bool:
        return turn not in self.turns_outside.get(owner, ())

    def divide(self, owners: Iterable[int], before: Mapping[int, int]) -> None:
        """Find what these owners have outside the period. For some it ends `before` a turn."""
        if self.is_limited:
            self.turns_outside = reads.turns_outside(self._store, owners, self._start, self._end)
        for owner, end in before.items():
            # Turn 0 stands for its title and plan, which may come from the turns that are left out.
            left_out = {0, *range(end, reads.last_turn_number(self._store, owner) + 1)}
            self.turns_outside.setdefault(owner, set()).update(left_out)
        for owner, outside in self.turns_outside.items():
            for chunk, turns in reads.chunk_turns(self._store, owner).items():
                if not turns.isdisjoint(outside):
                    (self.chunks_outside if turns <= outside else self.chunks_astride).add(chunk)

    def load_chunks(self, chunks: Iterable[int]) -> dict[int, StoredChunk]:
        """Those astride an end of the period come without their turns outside it."""
        stored = reads.load_chunks(self._store, chunks)
        for chunk in self.chunks_astride & stored.keys():
            stored[chunk] = stored[chunk].without(self.turns_outside[chunk >> OWNER_SHIFT])
        return stored

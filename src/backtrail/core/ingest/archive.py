"""The archive's one rule: what cannot be read again from an agent's files is changed or deleted only when
the user asked for exactly that, and was told what it costs.

`exclude`, `prune`, `forget` and new `redact` patterns all ask here what that is.
"""

from collections.abc import Iterable, Iterator

from backtrail.core.ingest.scan import Found, Scan, is_current, place_of
from backtrail.store import checkpoints, removal
from backtrail.store.database import Store
from backtrail.store.sessions import SessionRow


class Archive:
    def __init__(self, store: Store, scan: Scan) -> None:
        self._store, self._scan = store, scan
        self._checkpoints = checkpoints.load_checkpoints(store)
        self._passed_over = checkpoints.passed_over(store)
        self._rewound = removal.with_superseded_turns(store)

    def is_only_copy(self, rows: Iterable[SessionRow]) -> bool:
        """Whether the store holds a turn of these sessions that no transcript within reach does."""
        return not all(map(self._can_be_read_again, rows))

    def _can_be_read_again(self, row: SessionRow) -> bool:
        identity = (row.source, row.id)
        found, checkpoint = self._scan.found.get(identity), self._checkpoints.get(identity)
        if found is None:
            return False
        if checkpoint and checkpoint.path == place_of(found.ref) and is_current(found, checkpoint):
            if identity in self._passed_over:
                return False
            if row.pk not in self._rewound:
                return True
        return removal.turn_keys(self._store, row.pk) <= set(_keys_in(found))


def _keys_in(found: Found) -> Iterator[int]:
    """A turn's key does not depend on what is redacted."""
    from backtrail.core.ingest.job import Done, Job, read_whole

    for result in read_whole(Job(found.source, found.ref, (), None, keep_diffs=False)):
        if isinstance(result, Done):
            yield from (turn.key for turn in result.batch.turns)

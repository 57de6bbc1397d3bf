"""One conversation that two sources can both see: it belongs to the one that the other yields to."""

from collections.abc import Collection

from backtrail.core.ingest.scan import Identity, Scan
from backtrail.store import checkpoints, forks, removal
from backtrail.store.database import Store


def drop_yielded(store: Store, scan: Scan, stored: Collection[Identity]) -> None:
    """What is stored or has a tombstone counts too, so that a deleted file does not change the owner."""
    for name, owner in _pairs(scan):
        buried = removal.buried(store)
        for identity in [identity for identity in scan.found if identity[0] == name]:
            owned = (owner, identity[1])
            if owned in scan.found or owned in stored or owned in buried:
                del scan.found[identity]
        # Nor does a session that was forgotten under one name come back under the other.
        for source, session_id in checkpoints.forgotten(store):
            if source == name and (owner, session_id) not in stored:
                scan.found.pop((owner, session_id), None)


def merge_duplicates(store: Store, scan: Scan) -> None:
    """Retire what was stored before its owner's files appeared."""
    for name, owner in _pairs(scan):
        removal.merge_into_owner(store, name, owner)
    forks.settle_copies(store)


def _pairs(scan: Scan) -> set[tuple[str, str]]:
    return {(each.source.name, owner) for each in scan.listings if (owner := each.source.yields_to)}

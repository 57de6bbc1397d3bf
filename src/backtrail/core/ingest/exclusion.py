"""Sessions that were stored before their folder was excluded."""

from collections.abc import Sequence

from backtrail.base.paths import is_within
from backtrail.core.ingest.scan import Scan
from backtrail.store import removal
from backtrail.store.database import Store
from backtrail.store.sessions import every_session


def drop_excluded(store: Store, folders: Sequence[str], scan: Scan) -> int:
    """Delete those that their transcripts could restore, and return how many others stay.

    The others are only hidden, since a line in the settings must not destroy the only copy of anything.
    """
    rows = every_session(store) if folders else []
    places = {place for row in rows for place in (row.cwd, row.worktree, row.repository) if place}
    inside = {place for place in places if any(is_within(place, folder) for folder in folders)}
    excluded = removal.families(row for row in rows if inside & {row.cwd, row.worktree, row.repository})
    if not excluded:
        return 0
    unique = removal.with_unique_content(store)
    restorable = [
        family
        for family in excluded
        if all(
            row.pk not in unique
            and (found := scan.found.get((row.source, row.id)))
            and found.ref.path == row.source_path
            for row in family.members
        )
    ]
    for family in restorable:
        removal.delete_family(store, family, None)
    return len(excluded) - len(restorable)

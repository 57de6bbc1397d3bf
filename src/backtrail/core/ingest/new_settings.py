"""Bringing what is already stored in line with changed redaction rules and `exclude` folders."""

from backtrail.base.paths import Paths
from backtrail.base.scrub import Cleaner
from backtrail.base.text.prose import count
from backtrail.core.ingest import new_patterns
from backtrail.core.ingest.archive import Archive
from backtrail.core.ingest.exclusion import Exclusions, drop_excluded
from backtrail.core.ingest.scan import Scan
from backtrail.store import checkpoints, removal, rescrub, sessions
from backtrail.store.database import Store


def apply_settings(
    store: Store, paths: Paths, clean: Cleaner, exclusions: Exclusions, scan: Scan
) -> list[str]:
    """Call it under the refresh lock. It returns what the user should know of the only copies."""
    is_new = not exclusions.are_applied(store)
    # First, while the stored folders are as the last rules left them.
    hidden = drop_excluded(store, exclusions, scan, is_new=is_new)
    warnings = [] if rescrub.is_scrubbed(store, clean) else _scrub_again(store, paths, clean, scan)
    if not is_new:
        return warnings
    if exclusions.folders:
        paths.clear_quotations()
    if hidden:
        warnings.append(
            f"`exclude` hides {count(hidden, 'session')} of which the store has the only full copy, "
            "so it is kept. `backtrail forget --project PATH` deletes it."
        )
    with store.transaction():
        checkpoints.forget_unstored(store)
        store.set_meta("exclude", exclusions.version)
    return warnings


def _scrub_again(store: Store, paths: Paths, clean: Cleaner, scan: Scan) -> list[str]:
    paths.clear_quotations()
    if store.meta("scrubber"):
        removal.schedule_purge(store)
    archive = Archive(store, scan)
    changed = sessions.sessions_by_pk(store, list(rescrub.rescrub(store, clean)))
    new_patterns.accept(store, clean)
    lost = sum(archive.is_only_copy([row]) for row in changed)
    told = f"The new redaction rules took text from {count(lost, 'session')} that only the store has."
    return [told] if lost else []

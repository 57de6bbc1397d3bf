"""The folders in `exclude`, and the sessions that were stored before their folder was among them."""

import os
from collections.abc import Iterable
from pathlib import Path

from backtrail.base.paths import is_within
from backtrail.base.scrub import REDACTED, Cleaner
from backtrail.core.ingest.archive import Archive
from backtrail.core.ingest.scan import Scan
from backtrail.sources.readers.values import digest
from backtrail.store import checkpoints, removal
from backtrail.store.database import Store
from backtrail.store.sessions import every_session


class Exclusions:
    def __init__(self, folders: Iterable[Path], clean: Cleaner) -> None:
        self.folders = sorted(
            {form for folder in folders for form in (str(folder), os.path.realpath(folder))}
        )
        self._clean = clean
        self._verdicts: dict[str, bool] = {}

    @property
    def version(self) -> str:
        return str(digest(repr(self.folders)))

    def are_applied(self, store: Store) -> bool:
        return bool(store.meta("exclude") == self.version)

    def covers(self, *places: str | None) -> bool:
        """A place that redaction has changed counts if an excluded folder would be changed alike."""
        return bool(self.folders) and any(self._covers(place) for place in places if place)

    def _covers(self, place: str) -> bool:
        if place not in self._verdicts:
            folders = [*map(self._clean.path, self.folders)] if REDACTED in place else self.folders
            forms = {place, os.path.realpath(place)} if os.path.isabs(place) else {place}
            is_named = any(is_within(form, folder) for form in forms for folder in folders)
            self._verdicts[place] = is_named or self._is_on_disk_within(place)
        return self._verdicts[place]

    def _is_on_disk_within(self, place: str) -> bool:
        """A bind mount, or a Mac's /System/Volumes/Data, leads to the same folder without being a link."""
        above = map(_on_disk, (Path(place), *Path(place).parents)) if os.path.isabs(place) else ()
        return not {*filter(None, map(_on_disk, self.folders))}.isdisjoint(above)


def _on_disk(path: str | Path) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if found.st_ino else None  # some network disks number nothing


def drop_excluded(store: Store, exclusions: Exclusions, scan: Scan, *, is_new: bool) -> int:
    """Delete those that their transcripts could restore, and return how many others stay, hidden.

    With `is_new`, the settings have changed. The sessions are then read again, which shows whether a
    redacted folder really is an excluded one.
    """
    rows = every_session(store) if exclusions.folders else []
    excluded = removal.families(
        row
        for row in rows
        if exclusions.covers(row.cwd, row.worktree, row.repository)
        and (is_new or REDACTED not in (row.cwd or ""))
    )
    if not excluded:
        return 0
    archive, marked, hidden = Archive(store, scan), removal.with_unique_content(store), 0
    for family in excluded:
        if any(row.pk in marked for row in family.members) or archive.is_only_copy(family.members):
            hidden += 1
        else:
            removal.delete_family(store, family, None)
        if is_new:
            checkpoints.forget(store, [(row.source, row.id) for row in family.members])
    return hidden

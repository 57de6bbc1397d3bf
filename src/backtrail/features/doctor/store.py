"""Checks of backtrail's own files, and their repair."""

import os
import shutil
from collections.abc import Iterator

from backtrail.base.text.prose import count
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.workspace import Workspace
from backtrail.features.doctor import location
from backtrail.features.search.indexing import catch_up
from backtrail.features.upkeep.repair import repair, store_damage
from backtrail.model import Check
from backtrail.store.sessions import count_sessions
from backtrail.store.tables import ARCHIVE

_LITTLE_SPACE_BYTES = 200_000_000


def checks(workspace: Workspace) -> Iterator[Check]:
    path = workspace.paths.store
    yield from location.checks(path)
    if damage := store_damage(workspace):
        fix = "Run `backtrail doctor --repair`. It keeps the old file."
        yield Check("store", "fail", f"{path} is damaged: {damage}.", fix)
        return
    yield Check("store", "ok", f"{path} is intact ({path.stat().st_size / 1e6:.1f} MB).")
    if os.name == "posix" and path.stat().st_mode & 0o044 and path.parent.stat().st_mode & 0o011:
        yield Check("store: privacy", "warn", f"Other users can read {path}.", "Run chmod 600 on it.")
    if (free := shutil.disk_usage(path.parent).free) < _LITTLE_SPACE_BYTES:
        detail = f"Only {free / 1e6:.0f} MB is free beside {path}."
        yield Check("store: space", "warn", detail, "Free some space, or move BACKTRAIL_HOME.")


def repair_checks(workspace: Workspace, *, rebuild: bool) -> Iterator[Check]:
    result = repair(workspace)
    if result.damaged_copy:
        detail = f"Salvaged {count(result.sessions, 'session')}. The old file is {result.damaged_copy}."
        if losses := ", ".join(table.loss or "" for table in ARCHIVE if table.name in result.incomplete):
            fix = "What the agents still have is read again. For the rest, restore a backup if you have one."
            yield Check("repair: salvage", "warn", f"{detail} Unreadable in part: {losses}.", fix)
        else:
            yield Check("repair: salvage", "ok", f"{detail} Every kept row was readable.")
    if rebuild:
        workspace.refresh(RefreshOptions(wait=None))
        catch_up(workspace, wait=None)
        done = f"The search index of {count(count_sessions(workspace.store), 'session')} was rebuilt."
    else:
        done = "The search index was cleared, and the next search rebuilds it."
    yield Check("repair", "ok", f"{done} Vectors return with `backtrail index`, summaries with the recap.")

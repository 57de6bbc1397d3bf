"""Rebuilding derived data, and salvaging a damaged store."""

import os
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path

import apsw
from msgspec import Struct, field

from backtrail.core.workspace import Workspace
from backtrail.errors import StoreError
from backtrail.features.upkeep.erase import no_refresh, purge_store
from backtrail.store.database import Store
from backtrail.store.derived import drop_derived
from backtrail.store.integrity import find_damage, is_damage
from backtrail.store.salvage import is_in_use, salvage
from backtrail.store.sessions import count_sessions


class Repair(Struct, kw_only=True):
    """After a salvage, `damaged_copy` is the old file and `incomplete` the tables that lost rows."""

    damaged_copy: str | None = None
    sessions: int
    incomplete: list[str] = field(default_factory=list)


def store_damage(workspace: Workspace) -> str | None:
    """What is wrong with the store's content. One that is newer, foreign or out of reach raises."""
    try:
        return find_damage(workspace.store)
    except (StoreError, apsw.Error, UnicodeDecodeError) as error:
        if not is_damage(error):
            raise
        return str(error.__cause__ or error)


def repair(workspace: Workspace) -> Repair:
    """Derived data is dropped here, and comes back as each feature next needs it."""
    with no_refresh(workspace):
        if store_damage(workspace):
            workspace.close()
            try:
                return _replace_damaged(workspace)
            except OSError as error:
                raise StoreError(
                    f"Cannot salvage {workspace.paths.store}: {error.strerror}. "
                    "It needs free space for five times the store's size; nothing was lost."
                ) from error
        drop_derived(workspace.store)
    purge_store(workspace)
    return Repair(sessions=count_sessions(workspace.store))


def _replace_damaged(workspace: Workspace) -> Repair:
    path = Path(os.path.realpath(workspace.paths.store))
    if is_in_use(path):
        raise StoreError(
            f"{path} is damaged, and another program has it open. Stop `backtrail serve`, `backtrail mcp` "
            "and `backtrail status --watch`, and run `backtrail doctor --repair` again."
        )
    kept = path.with_name(f"{path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    with tempfile.TemporaryDirectory(prefix=f"{kept.name}.work-", dir=path.parent) as folder:
        scratch = Path(folder)
        _copy_with_log(path, scratch / "old")
        incomplete = salvage(scratch / "old", scratch / "new")
        with closing(Store(scratch / "new")) as new:
            sessions = count_sessions(new)
        # The store's name never stands empty: another command would start a blank one there.
        _copy_with_log(path, kept)
        for suffix in ("-wal", "-shm"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        (scratch / "new").replace(path)
    return Repair(damaged_copy=workspace.clean.path(str(kept)), sessions=sessions, incomplete=incomplete)


def _copy_with_log(path: Path, target: Path) -> None:
    shutil.copy(path, target)
    if (log := Path(f"{path}-wal")).exists() and log.stat().st_size:
        shutil.copy(log, f"{target}-wal")

"""A consistent copy of the store, made while it is in use."""

import os
import time
from contextlib import ExitStack
from pathlib import Path

import apsw
from msgspec import Struct

from backtrail.base.locks import exclusive
from backtrail.base.log import ignoring
from backtrail.base.paths import expand
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError, StoreError
from backtrail.store import backups
from backtrail.store.integrity import find_damage
from backtrail.store.sessions import count_sessions

_UNFINISHED = ".backtrail-{}.partial"


class Backup(Struct):
    path: str
    sessions: int
    bytes: int


def backup(workspace: Workspace, destination: str | Path, *, force: bool = False) -> Backup:
    """A folder gets a dated file. An existing file is replaced only with `force`, by a whole copy."""
    workspace.store.check_version()
    try:
        workspace.ensure_fresh()
    except StoreError as error:  # on a full disk, what is stored can still be saved elsewhere
        workspace.warn(f"The newest history is not in this copy: {error}")
        workspace.complete = False
    target = _target(workspace, os.fspath(destination), force=force)
    if damage := find_damage(workspace.store):
        raise StoreError(
            f"The store is damaged ({damage}), so no copy was made. Run `backtrail doctor --repair`."
        )
    partial = target.with_name(_UNFINISHED.format(os.urandom(4).hex()))
    with ExitStack() as held:
        # Noted first, so that it can be found after a kill. A full or read-only store cannot note it.
        with ignoring(StoreError, apsw.Error):
            remove_unfinished(workspace)
            held.enter_context(exclusive(workspace.paths.store_lock("backup"), None))
            backups.remember_copy(workspace.store, partial)
        _write(workspace, partial, target)
    try:
        backups.remember_copy(workspace.store, target, instead_of=partial)
    except StoreError:  # a full disk is a reason to make a backup, and must not fail it
        workspace.warn("The store could not note this backup, so `forget` will not name it.")
    return Backup(workspace.clean.path(str(target)), count_sessions(workspace.store), target.stat().st_size)


def remove_unfinished(workspace: Workspace) -> list[str]:
    """Delete what killed backups left behind, and return those paths."""
    known, removed = backups.known_copies(workspace.store), []
    if unfinished := [path for path in known if path.match(_UNFINISHED.format("*"))]:
        with exclusive(workspace.paths.store_lock("backup"), 0) as is_idle:
            for path in unfinished if is_idle else ():
                with ignoring(OSError):
                    Path(f"{path}-journal").unlink(missing_ok=True)
                    path.unlink()
                    removed.append(workspace.clean.path(str(path)))
    return removed


def _write(workspace: Workspace, partial: Path, target: Path) -> None:
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial.touch(0o600, exist_ok=False)
    except OSError as error:
        raise InputError(
            f"Cannot write in {target.parent}: {error.strerror}. Choose another folder."
        ) from error
    try:
        backups.write_copy(workspace.store, partial)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        # Left by an earlier copy that was opened, they would be replayed into this one.
        for suffix in ("-wal", "-shm"):
            Path(f"{target}{suffix}").unlink(missing_ok=True)
        partial.replace(target)
    except (StoreError, OSError) as error:
        raise StoreError(
            f"Cannot write {target} ({error.__cause__ or error}). Check the free space; nothing was lost."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _target(workspace: Workspace, typed: str, *, force: bool) -> Path:
    target = expand(typed, workspace.paths.home)
    if not typed.strip() or not str(target).isprintable():
        raise InputError(f"{typed!r} is not a usable path. Give a file or a folder, such as ~/Backups/.")
    if os.path.isdir(target) or typed.endswith(("/", os.sep)):
        target /= time.strftime("backtrail-%Y%m%d-%H%M%S.db")
    store = os.path.realpath(workspace.paths.store)
    if os.path.realpath(target) in (store, f"{store}-wal", f"{store}-shm"):
        raise InputError(f"{target} is the store itself. Give another path.")
    if os.path.exists(target) and not os.path.isfile(target):
        raise InputError(f"{target} is not a regular file. Give another path.")
    if os.path.lexists(target) and not force:
        raise InputError(f"{target} exists. Give another path, or add --force to replace it.")
    return target

"""Who holds a lock file. The lock is never taken to find out: that could block its owner."""

import os
from collections.abc import Collection

from backtrail.base.processes.table import own_processes


def lock_holders(paths: Collection[str], programs: Collection[str]) -> dict[str, int]:
    """The pid for each path that is held. Without a lock table, one of `programs` must have it open."""
    if not paths:
        return {}
    try:
        with open("/proc/locks") as table:
            return holders_in_table(paths, table.read())
    except OSError:
        return holders_by_open_files(paths, programs)


def holders_in_table(paths: Collection[str], table: str) -> dict[str, int]:
    locks: dict[str, list[tuple[str, int]]] = {}
    for line in table.splitlines():
        # A process that only waits for a lock has an arrow in its line, which makes that longer.
        match line.split():
            case [_, _, _, "WRITE", owner, place, _, _]:
                device, _, inode = place.rpartition(":")
                locks.setdefault(inode, []).append((device, int(owner)))
    held = {}
    for path in paths:
        try:
            stat = os.stat(path)
        except OSError:
            continue
        own_device = f"{os.major(stat.st_dev):02x}:{os.minor(stat.st_dev):02x}"
        for device, pid in locks.get(str(stat.st_ino), ()):
            # btrfs and overlayfs give stat another device than the table has.
            if device == own_device or os.path.realpath(path) in open_files(pid):
                held[path] = pid
    return held


def holders_by_open_files(paths: Collection[str], programs: Collection[str]) -> dict[str, int]:
    wanted = {os.path.realpath(path): path for path in paths}
    return {
        wanted[opened]: process.pid
        for process in own_processes()
        if process.arguments(programs) is not None
        for opened in open_files(process.pid)
        if opened in wanted
    }


def open_files(pid: int) -> list[str]:
    try:
        with os.scandir(f"/proc/{pid}/fd") as descriptors:
            return [_target(entry.path) for entry in descriptors]
    except OSError:
        pass
    import psutil

    try:
        return [file.path for file in psutil.Process(pid).open_files()]
    except (psutil.Error, OSError, SystemError, ValueError):
        return []


def _target(link: str) -> str:
    try:
        return os.readlink(link)
    except OSError:
        return ""

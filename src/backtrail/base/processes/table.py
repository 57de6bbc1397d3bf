"""The user's own processes. Linux is read from /proc, which spares the import of psutil."""

import os
import sys
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

_INTERPRETERS = ("node", "nodejs", "bun", "deno", "python", "sh", "bash", "dash", "zsh")
_SCRIPT_SUFFIXES = (".exe", ".js", ".mjs", ".cjs")
_MOST_COMMAND_BYTES = 8192
# A new process may still exec or rename itself, so it is read again at each look for this long.
_SETTLING_SECONDS = 3
_TRUSTED_SECONDS = 10


class Process(NamedTuple):
    pid: int
    parent: int
    argv: tuple[str, ...]

    def arguments(self, programs: Collection[str]) -> tuple[str, ...] | None:
        """What follows the program's name, or None if this is none of `programs`."""
        first = _program_name(self.argv[0])
        if first in programs:
            return self.argv[1:]
        if first.rstrip("0123456789.").lower() in _INTERPRETERS:
            for index, argument in enumerate(self.argv[1:], 1):
                if not argument.startswith("-"):
                    return self.argv[index + 1 :] if _program_name(argument) in programs else None
        return None


class _Sighting(NamedTuple):
    process: Process | None
    first_seen: float
    read_at: float


_sightings: dict[int, _Sighting] = {}


def own_processes() -> list[Process]:
    """A watcher asks every second, so a settled process is not read each time."""
    global _sightings
    now, current = time.monotonic(), {}
    for pid in _pids():
        seen = _sightings.get(pid)
        if seen is None or now - seen.read_at > _TRUSTED_SECONDS:
            seen = _Sighting(read_process(pid), seen.first_seen if seen else now, now)
        elif seen.read_at - seen.first_seen < _SETTLING_SECONDS:
            seen = _Sighting(read_process(pid), seen.first_seen, now)
        current[pid] = seen
    _sightings = current
    return [seen.process for seen in current.values() if seen.process]


def clients(table: Iterable[Process], programs: Collection[str], services: Collection[str]) -> list[Process]:
    """One process for each running copy of a program: its launcher stands for those that it started."""
    running = {each.pid: (each, given) for each in table if (given := each.arguments(programs)) is not None}
    return [
        process
        for process, given in running.values()
        if process.parent not in running
        and not any(word in services for word in given[:1])
        and is_alive(process.pid)
    ]


def descendants(table: Iterable[Process], root: Process) -> list[Process]:
    children: dict[int, list[Process]] = {}
    for process in table:
        children.setdefault(process.parent, []).append(process)
    found = children.pop(root.pid, [])
    for process in found:
        found.extend(children.pop(process.pid, []))
    return found


def read_process(pid: int) -> Process | None:
    """None if it is dead or another user's."""
    try:
        parent, argv = _read_from_proc(pid) if sys.platform == "linux" else _read_from_psutil(pid)
    except (OSError, IndexError):
        return None
    # A program that renames itself leaves one string, or a tail of empty ones.
    words = [word for word in argv if word]
    if len(words) == 1 and not words[0].startswith("/"):
        words = words[0].split()
    return Process(pid, parent, tuple(words)) if words else None


def is_alive(pid: int) -> bool:
    return cpu_seconds(pid) is not None


def working_folder(pid: int) -> str | None:
    if sys.platform == "linux":
        try:
            return os.readlink(f"/proc/{pid}/cwd")
        except OSError:
            return None
    import psutil

    try:
        return psutil.Process(pid).cwd() or None
    except (psutil.Error, OSError, SystemError):
        return None


def cpu_seconds(pid: int) -> float | None:
    if sys.platform == "linux":
        try:
            fields = _stat_fields(pid)
            ticks = int(fields[11]) + int(fields[12])
        except (OSError, IndexError):
            return None
        return None if fields[0] in (b"Z", b"X") else ticks / os.sysconf("SC_CLK_TCK")
    import psutil

    try:
        return float(sum(psutil.Process(pid).cpu_times()[:2]))
    except (psutil.Error, OSError, SystemError):
        return None


def _pids() -> list[int]:
    if sys.platform == "linux":
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    import psutil

    return psutil.pids()


def _read_from_proc(pid: int) -> tuple[int, list[str]]:
    if os.stat(f"/proc/{pid}").st_uid != os.getuid() or not (line := _read(f"/proc/{pid}/cmdline")):
        return 0, []
    return int(_stat_fields(pid)[1]), os.fsdecode(line).split("\0")


def _read_from_psutil(pid: int) -> tuple[int, list[str]]:
    import psutil

    try:
        process = psutil.Process(pid)
        is_own = not hasattr(os, "getuid") or process.uids().real == os.getuid()
        return (process.ppid(), process.cmdline()) if is_own else (0, [])
    except (psutil.Error, SystemError):  # on macOS, `cmdline` now and then raises the latter
        return 0, []


def _stat_fields(pid: int) -> list[bytes]:
    """From the state on."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, _MOST_COMMAND_BYTES)
    finally:
        os.close(descriptor)


def _program_name(path: str) -> str:
    name = path.rpartition(os.sep)[2]
    return name.rpartition(".")[0] if name.endswith(_SCRIPT_SUFFIXES) else name

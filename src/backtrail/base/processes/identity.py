"""Whether the process that wrote a pid file is the one running under that pid now."""

import sys
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

_CLOCK_SLACK_SECONDS = 2
_STAT_FIELDS_BEFORE_STATE = 2
_START_TICKS_FIELD = 22


def is_same_process(pid: int, proc_start: str | None = None, started_by: float | None = None) -> bool:
    """Check a pid against the start time that its program recorded.

    `proc_start` is Linux clock ticks, or the output of `ps -o lstart` in UTC. Without a usable
    one, the process must have begun no later than `started_by`, which a reused pid cannot have.
    """
    if not 0 < pid < 2**31:
        return False
    if proc_start and proc_start.isdigit() and sys.platform == "linux":
        return start_ticks(pid) == proc_start
    started = start_time(pid)
    if started is None:
        return False
    if (recorded := _parse_lstart(proc_start)) is not None:
        return abs(started - recorded) <= _CLOCK_SLACK_SECONDS
    return started_by is not None and started <= started_by + _CLOCK_SLACK_SECONDS


def start_ticks(pid: int) -> str | None:
    """A Linux process's start in clock ticks since boot, or None if it is dead."""
    try:
        stat = Path(f"/proc/{pid}/stat").read_bytes()
    except OSError:
        return None
    # The program's name comes first, in brackets, and may hold anything.
    fields = stat.rpartition(b")")[2].decode().split()
    if not fields or fields[0] in ("Z", "X"):
        return None
    return fields[_START_TICKS_FIELD - _STAT_FIELDS_BEFORE_STATE - 1]


def start_time(pid: int) -> float | None:
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        if sys.platform != "darwin":
            return process.create_time()
        # There psutil adds every correction of the clock since its import, to our own start as to any.
        first = _own_start_as_first_seen()
        return process.create_time() - (psutil.Process().create_time() - first)
    except (psutil.Error, OSError, SystemError):
        return None


@cache
def _own_start_as_first_seen() -> float:
    import psutil

    return psutil.Process().create_time()


def _parse_lstart(text: str | None) -> float | None:
    try:
        return datetime.strptime(text or "", "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None

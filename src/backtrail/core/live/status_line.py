"""The limits that a status line is given. They go in a file, so that the line never waits for the store."""

import time
from pathlib import Path

from msgspec import DecodeError, json

from backtrail.base.log import ignoring
from backtrail.base.paths import Paths, write_private
from backtrail.sources.events import LimitSeen
from backtrail.sources.status_line import limits_in


def remember_limits(paths: Paths, content: bytes) -> list[LimitSeen]:
    """Returns what is now known of the windows that `content` names."""
    known = {limit.window_minutes: limit for limit in remembered_limits(paths)}
    given = limits_in(content, time.time())
    if newer := {new.window_minutes: new for new in given if _is_newer(new, known.get(new.window_minutes))}:
        known |= newer
        write_private(_file(paths), json.encode(list(known.values())))
    return [known[limit.window_minutes] for limit in given]


def remembered_limits(paths: Paths) -> list[LimitSeen]:
    with ignoring(OSError, DecodeError):
        return json.decode(_file(paths).read_bytes(), type=list[LimitSeen])
    return []


def _is_newer(new: LimitSeen, old: LimitSeen | None) -> bool:
    """An idle session goes on repeating the figure of its last reply. Within a window, use only grows."""
    if old is None or old.resets_at is None or new.resets_at is None:
        return True
    return (new.resets_at, new.used_percent) > (old.resets_at, old.used_percent)


def _file(paths: Paths) -> Path:
    return paths.data / "limits.json"

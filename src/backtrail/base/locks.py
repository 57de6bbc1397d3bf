"""A lock between processes and threads that ends with its holder, however that dies."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from backtrail.base.paths import touch_private

_POLL_SECONDS = 0.03


@contextmanager
def exclusive(path: Path, wait: float | None) -> Iterator[bool]:
    """Yield whether the lock was won within `wait` seconds. None waits for ever."""
    touch_private(path)
    started = time.monotonic()
    # An empty SQLite file gives the same locking on every platform.
    with closing(apsw.Connection(str(path))) as connection:
        while not (won := _try_to_lock(connection)):
            if wait is not None and time.monotonic() - started >= wait:
                break
            time.sleep(_POLL_SECONDS)
        yield won


def _try_to_lock(connection: apsw.Connection) -> bool:
    try:
        connection.execute("PRAGMA journal_mode = OFF").fetchall()
        connection.execute("BEGIN IMMEDIATE")
    except apsw.BusyError:
        return False
    return True

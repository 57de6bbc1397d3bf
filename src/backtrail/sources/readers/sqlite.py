"""Querying another program's SQLite database in place, while it is in use, without changing a byte."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import apsw

from backtrail.errors import SourceError

T = TypeVar("T")

_BUSY_MILLISECONDS = 1000
_ATTEMPTS = 5
_MAX_VALUE_BYTES = 64 << 20
_SETTLING_SECONDS = 2
_WRITING_FLAGS = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE

_answers: dict[tuple[str, Callable[..., Any]], tuple[str, Any]] = {}


def database_fingerprint(path: str | Path) -> str:
    """Changes whenever the database or its write-ahead log does."""
    # Not ctime: SQLite resets the log's owner when root merely opens it.
    return "/".join(f"{s.st_ino}.{s.st_size}.{s.st_mtime_ns}" if s else "-" for s in _stats(path))


def last_written(path: str | Path) -> float:
    """When the database or its log last changed; 0 if there is neither."""
    return max(stat.st_mtime if stat else 0.0 for stat in _stats(path))


def is_settled(path: str | Path) -> bool:
    """File times are coarse, so a database that was just written could change again unnoticed."""
    return time.time() - last_written(path) > _SETTLING_SECONDS


def database_exists(path: str | Path) -> bool:
    """Unlike `os.path.exists`, this does not take a folder that cannot be entered for an empty one."""
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}. Check its permissions.") from error
    return True


def query_database(path: str | Path, query: Callable[[apsw.Connection], T]) -> T:
    """Run `query` on one consistent, read-only view. It may be run more than once, so keep it pure."""
    if database_exists(path) and not os.path.isfile(path):
        raise SourceError(f"{path} is not a regular file. Move it away.")
    problem: apsw.Error | None = None
    for _ in range(_ATTEMPTS):
        before = database_fingerprint(path)
        try:
            connection, is_locked_view = _connect(_followed(path))
            with closing(connection):
                connection.execute("BEGIN")
                result = query(connection)
        except apsw.Error as error:
            problem = error
            if isinstance(error, apsw.BusyError) or not (_is_passing(error) or _changed(path, before)):
                break
        else:
            if is_locked_view or not _changed(path, before):
                return result
            problem = None
    raise SourceError(f"cannot read {path}: {_explain(problem)}")


def query_when_changed(path: str | Path, query: Callable[[apsw.Connection], T]) -> T:
    """Like `query_database`, but asking again gives the same object while the database is unchanged."""
    key, now = (str(path), query), database_fingerprint(path)
    seen, answer = _answers.get(key, (None, None))
    if seen != now:
        trusted = now if is_settled(path) else ""
        answer = query_database(path, query)
        _answers[key] = (trusted, answer)
    return cast(T, answer)


def columns(connection: apsw.Connection, table: str) -> set[str]:
    """Empty if the table does not exist."""
    return {str(row[0]) for row in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def select_rows(
    connection: apsw.Connection, table: str, names: Sequence[str], clauses: str = "", *values: Any
) -> list[dict[str, Any]]:
    """Rows by column name; none without the table. A column that is missing, or over 64 MB, gives None.

    Text is fetched as bytes, so that invalid UTF-8 in one row does not cost the others.
    """
    if not (present := columns(connection, table)):
        return []
    selected = (
        f"""CASE WHEN typeof({name}) NOT IN ('text', 'blob') THEN {name}
            WHEN octet_length({name}) <= {_MAX_VALUE_BYTES} THEN CAST({name} AS BLOB) END"""
        if name in present
        else "NULL"
        for name in names
    )
    rows = connection.execute(f"SELECT {', '.join(selected)} FROM {table} {clauses}", values)
    return [dict(zip(names, map(_as_text, row), strict=True)) for row in rows]


def _as_text(value: Any) -> Any:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value


def _followed(path: str | Path) -> str:
    """SQLite keeps the log beside a link's target."""
    return os.path.realpath(path) if os.path.islink(path) else os.fspath(path)


def _stats(path: str | Path) -> list[os.stat_result | None]:
    stats: list[os.stat_result | None] = []
    for name in (database := _followed(path), f"{database}-wal"):
        try:
            stats.append(os.stat(name))
        except OSError:
            stats.append(None)
    return stats


def _has_content(path: str) -> bool:
    try:
        return os.path.getsize(path) > 0
    except OSError:
        return False


def _changed(path: str | Path, before: str) -> bool:
    return database_fingerprint(path) != before


def _is_passing(error: apsw.Error) -> bool:
    """A writer that is opening or closing the database leaves its side files unusable for a moment."""
    if isinstance(error, apsw.ReadOnlyError | apsw.CantOpenError | apsw.ProtocolError):
        time.sleep(0.01)
        return True
    return False


def _explain(problem: apsw.Error | None) -> str:
    match problem:
        case None:
            return "it kept changing. Try again when the agent is less busy."
        case apsw.BusyError() | apsw.LockedError():
            return "it is locked. Try again when the agent has finished with it."
        case apsw.CantOpenError():
            return f"{problem}. Check that it exists, and the permissions of it and its -wal and -shm files."
        case apsw.CorruptError() | apsw.NotADBError():
            return f"{problem}. Restore it from a backup, or move it away."
        case apsw.SQLError():
            return f"{problem}. Its format may have changed: run `backtrail doctor`."
    return f"{problem}. Start the agent so that it can finish its last write, then try again."


class _ReadOnlyFiles(apsw.VFS):
    """Even a read-only connection creates a missing log, and deletes one beside an empty database."""

    def __init__(self, base: str) -> None:
        self.name, self._base = f"read-only-{base}", base
        super().__init__(self.name, base)

    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> apsw.VFSFile:
        if name is not None:  # the nameless ones are SQLite's own temporary files
            flags[0] = flags[0] & ~_WRITING_FLAGS | apsw.SQLITE_OPEN_READONLY
        return apsw.VFSFile(self._base, name, flags)

    def xDelete(self, filename: str, syncdir: bool) -> None:
        pass


@cache
def _file_system(*, locking: bool) -> _ReadOnlyFiles:
    base = "win32" if os.name == "nt" else "unix"
    return _ReadOnlyFiles(base if locking else f"{base}-none")


def _connect(path: str) -> tuple[apsw.Connection, bool]:
    """Open the database, and say whether SQLite's locks guard the view.

    A plain read-only open creates `-wal` and `-shm` files and writes to the latter.
    """
    has_log = os.path.exists(f"{path}-wal")
    is_locked_view = os.path.exists(f"{path}-shm") if has_log else _has_content(f"{path}-journal")
    option = "readonly_shm=1" if has_log or is_locked_view else "immutable=1"
    connection = apsw.Connection(
        f"{Path(path).absolute().as_uri()}?mode=ro&{option}",
        flags=apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI,
        vfs=_file_system(locking=is_locked_view).name,
    )
    connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    connection.set_busy_timeout(_BUSY_MILLISECONDS)
    if has_log and not is_locked_view:
        # Without locks and in exclusive mode, SQLite indexes the log in memory.
        connection.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()
    connection.execute("PRAGMA query_only = ON")
    return connection, is_locked_view


def missing_column(connection: apsw.Connection, tables: Mapping[str, Iterable[str]]) -> str | None:
    for table, wanted in tables.items():
        if not (present := columns(connection, table)):
            return f"has no table `{table}`"
        if absent := [name for name in wanted if name not in present]:
            return f"has no column `{table}.{absent[0]}`"
    return None

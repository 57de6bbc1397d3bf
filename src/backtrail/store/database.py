"""Opening the store, its transactions, and purging deleted text from its files."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import apsw

from backtrail.base.paths import touch_private
from backtrail.errors import StoreError
from backtrail.store.schema import APPLICATION_ID, MIGRATIONS

Row = tuple[Any, ...]

_MEMORY = Path(":memory:")
_BUSY_SECONDS = 120
_POLL_SECONDS = 0.002
_PURGE_WAIT_SECONDS = 5


def _connect(path: Path) -> apsw.Connection:
    connection = apsw.Connection(str(path))
    if path == _MEMORY or (not connection.readonly("main") and os.access(path.parent, os.W_OK)):
        return connection
    connection.close()
    # With no log, SQLite would have to create one in order to read.
    options = "" if os.path.exists(f"{path}-wal") else "&immutable=1"
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    return apsw.Connection(f"{path.absolute().as_uri()}?mode=ro{options}", flags=flags)


class Store:
    """One connection. Use one per thread.

    Opening it migrates the file to the latest format, or only as far as `version`.
    """

    def __init__(self, path: Path, version: int | None = None) -> None:
        self.path = path
        self._patience: float = _BUSY_SECONDS
        if path != _MEMORY:
            touch_private(path)
        with self._translated():
            self._connection = _connect(path)
            # As inside an agent's sandbox. What is stored can still be read.
            self.is_read_only = self._connection.readonly("main")
            self._connection.set_busy_handler(self._keep_waiting)
            try:
                self._prepare()
                self.migrate(version)
            except BaseException:
                self._connection.close()
                raise

    @classmethod
    def in_memory(cls, version: int | None = None) -> "Store":
        return cls(_MEMORY, version)

    def close(self) -> None:
        self._connection.close()

    def rows(self, sql: str, values: Sequence[Any] | dict[str, Any] = ()) -> list[Row]:
        with self._translated():
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, values: Sequence[Any] | dict[str, Any] = ()) -> Any:
        """The first column of the first row, or None."""
        found = self.rows(sql, values)
        return found[0][0] if found else None

    def run_many(self, sql: str, values: Iterable[Sequence[Any]]) -> None:
        with self._translated():
            self._connection.executemany(sql, values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Write all or nothing. Keep it short: other writers wait. It may be nested."""
        is_nested = self._connection.in_transaction
        self.rows("SAVEPOINT nested" if is_nested else "BEGIN IMMEDIATE")
        try:
            if not is_nested:
                self.check_version()
            yield
            self.rows("RELEASE nested" if is_nested else "COMMIT")
        except BaseException:
            if self._connection.in_transaction:
                self.rows("ROLLBACK TO nested; RELEASE nested" if is_nested else "ROLLBACK")
            raise

    def check_version(self) -> int:
        """Refuse a store that a newer backtrail has migrated, even after it was opened."""
        version: int = self.value("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} was written by a newer backtrail (format {version}; this one reads up to "
                f"{len(MIGRATIONS)}). Upgrade backtrail, and restart it if it is running."
            )
        return version

    def migrate(self, version: int | None = None) -> None:
        """All the steps to `version`, by default the latest, or none of them."""
        version = version or len(MIGRATIONS)
        if self.check_version() < version:
            if self.is_read_only:
                raise StoreError(self.needs_writing("it cannot be upgraded to this version's format"))
            self._use_write_ahead_log()
            with self.transaction():
                # Another process may have got there first.
                for migration in MIGRATIONS[self.check_version() : version]:
                    self.rows(migration)
                self.rows(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version}")
        elif not self.is_read_only and self.value("PRAGMA journal_mode") != "wal":  # a restored backup
            self._use_write_ahead_log()

    def table_names(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")}

    def key_columns(self, table: str) -> list[str]:
        found = self.rows("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", (table,))
        return [name for (name,) in found] or ["rowid"]

    def needs_writing(self, consequence: str) -> str:
        """What to tell the user of a read-only store."""
        return (
            f"{self.path} is read-only here, so {consequence}. "
            "Run `backtrail index` where it can be written, such as outside an agent's sandbox."
        )

    def meta(self, name: str) -> Any:
        return self.value("SELECT value FROM meta WHERE name = ?", (name,))

    def set_meta(self, name: str, value: str | float | None) -> None:
        self.rows("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))

    def empty_log(self) -> bool:
        """Empty the write-ahead log, where deleted text lingers. False if a reader holds it."""
        self._patience = _PURGE_WAIT_SECONDS
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self._patience = _BUSY_SECONDS

    def _keep_waiting(self, attempts: int) -> bool:
        # Frequent polls let a small write in between a refresher's transactions, and let Ctrl-C through.
        time.sleep(_POLL_SECONDS)
        return attempts * _POLL_SECONDS < self._patience

    def _prepare(self) -> None:
        owner, tables = self.rows(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id"
        )[0]
        if owner != APPLICATION_ID and tables:
            raise StoreError(f"{self.path} is another program's database. Point BACKTRAIL_DB elsewhere.")
        self.check_version()
        self.rows("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")
        self.rows("PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 33554432")
        # Every commit touches pages all over the index of turn keys. A longer log copies each fewer times.
        self.rows("PRAGMA wal_autocheckpoint = 8000; PRAGMA cache_size = -8000")

    def _use_write_ahead_log(self) -> None:
        # SQLite does not call the busy handler when two new connections switch at once.
        attempts = 0
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except apsw.BusyError:
                attempts += 1
                if not self._keep_waiting(attempts):
                    raise

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (apsw.CorruptError, apsw.NotADBError) as error:
            raise StoreError(f"{self.path} is damaged ({error}). Run `backtrail doctor --repair`.") from error
        except apsw.BusyError as error:
            raise StoreError(
                f"{self.path} stays locked by another program. Close that one and retry."
            ) from error
        except (apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError) as error:
            raise StoreError(
                f"Cannot use {self.path} ({error}). Check the free space and permissions; nothing was lost."
            ) from error

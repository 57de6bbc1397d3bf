"""Finding damage: in the file's structure, and inside rows, where SQLite does not look."""

from typing import Any

import apsw
import msgspec
import zstandard

from backtrail.errors import StoreError
from backtrail.store.database import Row, Store
from backtrail.store.tables import ARCHIVE, TABLES, Table

_TYPES: dict[str, Any] = {"INTEGER": int, "REAL": int | float, "TEXT": str, "BLOB": bytes, "": object}
_LATEST_TIME = 2e11
_ROWS_AT_ONCE = 200


class TableShape:
    """What a sound row of one kept table looks like."""

    def __init__(self, store: Store, declared: Table) -> None:
        self.table = table = declared.name
        self.is_recognisable = declared.is_recognisable
        self._checks = {name: content.check for name, content in declared.columns.items()}
        self._columns = store.rows('SELECT name, type, "notnull" FROM pragma_table_info(?)', (table,))
        self.names = [name for name, *_ in self._columns]
        self.has_rowid = not store.value("SELECT wr FROM pragma_table_list(?)", (table,))

    def admits(self, row: Row) -> bool:
        try:
            for (name, declared, is_required), value in zip(self._columns, row, strict=True):
                if value is None:
                    if is_required:
                        return False
                elif not isinstance(value, _TYPES[declared]) or (
                    declared == "REAL" and abs(value) > _LATEST_TIME
                ):
                    return False
                elif check := self._checks.get(name):
                    check(value)
        except (ValueError, MemoryError, msgspec.MsgspecError, zstandard.ZstdError):
            return False
        return True


def archive_shapes(store: Store) -> dict[str, TableShape]:
    """Of the tables that a store of this one's format has."""
    present = store.table_names()
    return {table.name: TableShape(store, table) for table in ARCHIVE if table.name in present}


def find_damage(store: Store) -> str | None:
    """The first sign of damage, in a few words."""
    try:
        if (verdict := store.value("PRAGMA integrity_check(1)")) != "ok":
            return " ".join(verdict.removeprefix("*** in database main ***").split())
        present = store.table_names()
        if lost := [table.name for table in TABLES if table.name not in present]:
            return f"the table {lost[0]} is missing"
        if orphaned := store.value("PRAGMA foreign_key_check"):
            return f"{orphaned} has rows of a session that is not there"
        for table in ARCHIVE:
            if not _rows_are_sound(store, TableShape(store, table)):
                return f"{table.name} has a garbled row"
    except UnicodeDecodeError:
        return "some text is garbled"
    except (StoreError, apsw.Error) as error:
        if not is_damage(error):
            raise
        return str(error.__cause__ or error)
    return None


def is_damage(error: BaseException) -> bool:
    damage = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, UnicodeDecodeError)
    return isinstance(error, damage) or isinstance(error.__cause__, damage)


def _rows_are_sound(store: Store, shape: TableShape) -> bool:
    if not shape.has_rowid:
        return all(map(shape.admits, store.rows(f"SELECT * FROM {shape.table}")))
    query = f"SELECT rowid, * FROM {shape.table} WHERE rowid > ? ORDER BY rowid LIMIT {_ROWS_AT_ONCE}"
    last = 0
    while found := store.rows(query, (last,)):
        if not all(shape.admits(row[1:]) for row in found):
            return False
        last = found[-1][0]
    return True

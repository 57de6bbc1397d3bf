"""Reading what is left of a damaged store. It works on a copy, which it changes."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import apsw

from backtrail.base.log import ignoring
from backtrail.store.database import Row, Store
from backtrail.store.integrity import TableShape, archive_shapes
from backtrail.store.schema import MIGRATIONS

_UNREADABLE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.TooBigError, UnicodeDecodeError)
# A page holds fewer rows than this, so single steps find the next sound page after a lone bad one.
_SINGLE_STEPS = 2000
_LAST_ROWID = 1 << 40
_PAGE_COUNT_BYTES = slice(28, 32)
_TABLE_LEAF = 0x0D


def format_of(path: Path) -> int:
    """The format that the file states or, with its first page lost, the one that most of its rows fit."""
    formats = range(1, len(MIGRATIONS) + 1)
    with closing(_open(path)) as connection, ignoring(*_UNREADABLE):
        if (stated := connection.execute("PRAGMA user_version").get) in formats:
            return int(stated)

    def fit(version: int) -> int:
        folder = Path(tempfile.mkdtemp(dir=path.parent))
        with closing(Store(folder / "empty", version)) as empty:
            grafts = _grafts(path, folder, version)
            sound = max(_count_sound_rows(graft, empty) for graft in grafts)
        shutil.rmtree(folder)
        return sound

    return max(reversed(formats), key=fit)


class DamagedFile:
    """`empty` is a new store, in the file's format, which shows what the file should be like."""

    def __init__(self, path: Path, empty: Store) -> None:
        self._page_size: int = empty.value("PRAGMA page_size")
        self._path = path if _has_schema(path, empty) else _with_borrowed_schema(path, empty)
        # `loose_rows` looks in the file, not in the log.
        with closing(_open(self._path)) as connection, ignoring(*_UNREADABLE):
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def rows(self, shape: TableShape) -> Iterator[Row | None]:
        """The rows that SQLite can reach, with None wherever some were not readable."""
        with closing(_open(self._path)) as connection:
            yield from _rows(connection, shape)

    def loose_rows(self, shape: TableShape) -> Iterator[Row | None]:
        """The rows of every page that looks like the table's, for when a page that leads to others is lost.

        Each is put in the place of the table's first page, so that SQLite does the decoding.
        """
        with closing(_open(self._path)) as connection:
            query = "SELECT rootpage FROM sqlite_schema WHERE name = ?"
            try:
                root = connection.execute(query, (shape.table,)).get
            except _UNREADABLE:
                return
        if not isinstance(root, int) or not 1 < root <= os.path.getsize(self._path) // self._page_size:
            return
        with self._path.open("r+b", buffering=0) as file:
            for start in range(0, os.path.getsize(self._path), self._page_size):
                file.seek(start)
                page = file.read(self._page_size)
                if start != (root - 1) * self._page_size and _column_count(page) == len(shape.names):
                    file.seek((root - 1) * self._page_size)
                    file.write(page)
                    yield from self.rows(shape)

    def identities(self) -> Iterator[Row]:
        """(pk, source, id) of the sessions, from an index rather than from their rows."""
        query = "SELECT pk, source, id FROM sessions INDEXED BY sqlite_autoindex_sessions_1 ORDER BY id"
        with closing(_open(self._path)) as connection, ignoring(*_UNREADABLE):
            yield from connection.execute(query)


def _open(path: Path) -> apsw.Connection:
    connection = apsw.Connection(str(path))
    # With it SQLite reads on past a broken schema entry and a file that is cut short.
    connection.config(apsw.SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1)
    with ignoring(*_UNREADABLE):
        connection.execute("PRAGMA cell_size_check = ON")
    return connection


def _has_schema(path: Path, empty: Store) -> bool:
    with closing(_open(path)) as connection, ignoring(*_UNREADABLE):
        return archive_shapes(empty).keys() <= {
            name for (name,) in connection.execute("SELECT name FROM sqlite_schema")
        }
    return False


def _with_borrowed_schema(path: Path, empty: Store) -> Path:
    candidates = [path, *_grafts(path, path.parent, empty.check_version())]
    return max(candidates, key=lambda candidate: _count_sound_rows(candidate, empty))


def _count_sound_rows(path: Path, empty: Store) -> int:
    shapes = [shape for shape in archive_shapes(empty).values() if shape.is_recognisable]
    with closing(_open(path)) as connection:
        return sum(bool(row and shape.admits(row)) for shape in shapes for row in _rows(connection, shape))


def _grafts(path: Path, folder: Path, version: int) -> Iterator[Path]:
    """Copies of the file with a new store's schema.

    A table starts on the same page in every store that was never vacuumed, and in every one that was.
    """
    for name, is_vacuumed in (("plain", False), ("vacuumed", True)):
        grafted = folder / name
        shutil.copyfile(path, grafted)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}-wal", f"{grafted}-wal")
        _graft_schema(grafted, folder / f"{name}-template", version, is_vacuumed=is_vacuumed)
        yield grafted


def _graft_schema(path: Path, template: Path, version: int, *, is_vacuumed: bool) -> None:
    with closing(Store(template, version)) as store:
        if is_vacuumed:
            store.rows("VACUUM")
        size = store.value("PRAGMA page_size")
        roots = {page for (page,) in store.rows("SELECT rootpage FROM sqlite_schema")}
    content = bytearray(template.read_bytes())
    content[_PAGE_COUNT_BYTES] = bytes(4)  # zero: go by the file's length
    with path.open("r+b") as file:
        for start in range(0, len(content), size):
            if start // size + 1 not in roots:
                file.seek(start)
                file.write(content[start : start + size])


def _rows(old: apsw.Connection, shape: TableShape) -> Iterator[Row | None]:
    """The readable rows, with None wherever some were not."""
    columns = ", ".join(shape.names)
    if not shape.has_rowid:
        try:
            yield from old.execute(f"SELECT {columns} FROM {shape.table}")
        except _UNREADABLE:
            yield None
        return
    query = f"SELECT rowid, {columns} FROM {shape.table} NOT INDEXED WHERE rowid >= ? ORDER BY rowid"
    start, failures = 1, 0
    while start < _LAST_ROWID:
        try:
            for row in old.execute(query, (start,)):
                # A damaged page can give a wild rowid, which must not carry the search past sound rows.
                is_plausible = start <= row[0] < _LAST_ROWID
                start = (row[0] if is_plausible else start) + 1
                failures = 0
                yield row[1:]
            return
        except _UNREADABLE:
            if not failures:
                yield None
            failures += 1
            # After each long run of failures, the stride grows by half a percent of the place reached.
            long_runs = failures // _SINGLE_STEPS
            start += 1 + long_runs * start // 200


def _column_count(page: bytes) -> int | None:
    """Of the first row, if this is a page of rows. See "Database File Format" in SQLite's manual."""
    if len(page) < 10 or page[0] != _TABLE_LEAF:
        return None
    cell = page[int.from_bytes(page[8:10]) :]
    # A row starts with its size, its rowid and its header's size. A byte below 128 ends each such number.
    ends = [place for place, byte in enumerate(cell[:30]) if byte < 0x80]
    if len(ends) < 3:
        return None
    header = cell[ends[2] : ends[2] + cell[ends[2]]]
    return sum(byte < 0x80 for byte in header[1:])

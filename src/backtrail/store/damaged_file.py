"""Reading what is left of a damaged store. It works on a copy, which it changes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import apsw

from backtrail.base.log import ignoring
from backtrail.store.database import Row, Store
from backtrail.store.integrity import TableShape, archive_shapes
from backtrail.store.schema import MIGRATIONS
from backtrail.store.tables import ARCHIVE

_UNREADABLE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.TooBigError, UnicodeDecodeError)
# A page holds fewer rows than this, so single steps find the next sound page after a lone bad one.
_SINGLE_STEPS = 2000
_LAST_ROWID = 1 << 40
_PAGE_COUNT_BYTES = slice(28, 32)
_TABLE_LEAF = 0x0D
_PAGE_SIZE = 4096
_SCHEMA_COLUMNS = 5
_RECOGNISABLE = {table.name for table in ARCHIVE if table.is_recognisable}


def format_of(path: Path) -> int:
    """The format that the file states or, with its first page lost, the latest that it shows a sign of."""
    formats = range(1, len(MIGRATIONS) + 1)
    with closing(_open(path)) as connection, ignoring(*_UNREADABLE):
        if (stated := connection.execute("PRAGMA user_version").get) in formats:
            return int(stated)
    names, counts = _surviving_roots(path), set(map(_column_count, _pages(path)))
    for version in reversed(formats[1:]):
        earlier = _widths(version - 1)
        later = _widths(version)
        # A narrow table's rows could be mistaken for those of a derived one.
        widened = {later[table] for table in _RECOGNISABLE & earlier.keys() if later[table] != earlier[table]}
        if widened & counts or (later.keys() - earlier.keys()) & names.keys():
            return version
    return 1


class DamagedFile:
    """`empty` is a new store, in the file's format, which shows what the file should be like."""

    def __init__(self, path: Path, empty: Store) -> None:
        self._formats = range(1, empty.check_version() + 1)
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
        if not isinstance(root, int) or not 1 < root <= os.path.getsize(self._path) // _PAGE_SIZE:
            return
        # A row that was written before a migration lacks the columns which that added.
        widths = {_widths(version).get(shape.table) for version in self._formats} - {None}
        for number, page in enumerate(_pages(self._path), 1):
            if number != root and _column_count(page) in widths:
                _write_page(self._path, root, page)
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
    candidates = [*_grafts(path, empty), path]
    return max(candidates, key=lambda candidate: _count_sound_rows(candidate, empty))


def _count_sound_rows(path: Path, empty: Store) -> int:
    shapes = [shape for shape in archive_shapes(empty).values() if shape.is_recognisable]
    with closing(_open(path)) as connection:
        return sum(bool(row and shape.admits(row)) for shape in shapes for row in _rows(connection, shape))


def _grafts(path: Path, empty: Store) -> Iterator[Path]:
    """Copies of the file with a new schema, each on another guess at where the tables start.

    What is left of the old schema says so best. Besides, a table of the first format starts on the same
    page in every store that was never vacuumed, and in every one that was last vacuumed in a given format.
    A later table may start anywhere, since a migration puts it at the end of the file.
    """
    surviving = _surviving_roots(path)
    guesses = [_first_roots(1, is_vacuumed=False)]
    guesses += [_first_roots(version, is_vacuumed=True) for version in range(1, empty.check_version() + 1)]
    layouts = {tuple(sorted((guess | surviving).items())): None for guess in guesses}
    for number, roots in enumerate(layouts):
        grafted = path.with_name(f"{path.name}-graft-{number}")
        shutil.copyfile(path, grafted)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}-wal", f"{grafted}-wal")
        _graft_schema(grafted, empty, dict(roots))
        yield grafted


def _first_roots(version: int, *, is_vacuumed: bool) -> dict[str, int]:
    query = "SELECT name, rootpage FROM sqlite_schema WHERE rootpage"
    with closing(Store.in_memory(1)) as first, closing(Store.in_memory(version)) as store:
        if is_vacuumed:
            store.rows("VACUUM")
        names = {name for name, _ in first.rows(query)}
        return {name: root for name, root in store.rows(query) if name in names}


def _surviving_roots(path: Path) -> dict[str, int]:
    """The schema has outgrown the first page, so most of it outlives that."""
    roots, reader = {}, path.with_name(f"{path.name}-schema")
    with closing(apsw.Connection(str(reader))) as connection:
        connection.execute("CREATE TABLE entries (type, name, tbl_name, rootpage, sql)")
    for page in _pages(path):
        if _column_count(page) == _SCHEMA_COLUMNS and b"CREATE " in page:
            _write_page(reader, 2, page)
            with closing(_open(reader)) as connection, ignoring(*_UNREADABLE):
                query = "SELECT name, rootpage FROM entries WHERE type IN ('table', 'index')"
                for name, root in connection.execute(query):
                    if isinstance(name, str) and isinstance(root, int) and root > 1:
                        roots[name] = root
    reader.unlink()
    return roots


def _graft_schema(path: Path, empty: Store, roots: dict[str, int]) -> None:
    """Only the first page is overwritten: SQLite puts the rest of the schema at the end of the file."""
    with closing(apsw.Connection(":memory:")) as blank:
        blank.execute("PRAGMA user_version = 1")
        first = bytearray(blank.serialize("main"))
    first[_PAGE_COUNT_BYTES] = bytes(4)  # zero: go by the file's length
    _write_page(path, 1, first)
    with closing(_open(path)) as connection, ignoring(*_UNREADABLE):
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    _write_page(path, 1, first)
    Path(f"{path}-wal").unlink(missing_ok=True)
    entries, last = [], -(-os.path.getsize(path) // _PAGE_SIZE)
    end = last
    for kind, name, table, sql in empty.rows(
        "SELECT type, name, tbl_name, sql FROM sqlite_schema WHERE rootpage"
    ):
        if (root := roots.get(name, end + 1)) > end:
            # An unreadable page of its own, so that the table counts as damaged and not as empty.
            root = last = last + 1
            _write_page(path, root, b"\xff" * _PAGE_SIZE)
        entries.append((kind, name, table, root, sql))
    with closing(_open(path)) as connection, connection:
        connection.executemany("INSERT INTO sqlite_schema VALUES (?, ?, ?, ?, ?)", entries)


def _widths(version: int) -> dict[str, int]:
    with closing(Store.in_memory(version)) as store:
        return {name: len(shape.names) for name, shape in archive_shapes(store).items()}


def _pages(path: Path) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        yield from iter(lambda: file.read(_PAGE_SIZE), b"")


def _write_page(path: Path, number: int, page: bytes | bytearray) -> None:
    with path.open("r+b") as file:
        file.seek((number - 1) * _PAGE_SIZE)
        file.write(page)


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

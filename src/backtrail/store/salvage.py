"""Copying every row that can still be read out of a damaged store into a new one."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from backtrail.base.log import log_ignored
from backtrail.store.damaged_file import DamagedFile, format_of
from backtrail.store.database import Row, Store
from backtrail.store.integrity import TableShape, archive_shapes
from backtrail.store.turns import recount


def salvage(damaged: Path, target: Path) -> list[str]:
    """Make a new store, and return the tables that could not be read in full.

    `damaged` is a copy in a scratch folder. Its rows are copied in its own format, and then migrated.
    """
    with closing(Store(target, format_of(damaged))) as into:
        old, incomplete = DamagedFile(damaged, into), []
        with into.transaction(), _without_triggers(into):
            for name, shape in archive_shapes(into).items():
                if not _copy(old.rows(shape), into, shape):
                    incomplete.append(name)
                    if shape.is_recognisable:
                        _copy(old.loose_rows(shape), into, shape)
                if name == "sessions":
                    stand_ins = _restore_identities(old, into)
        into.migrate()
        with into.transaction():
            _make_consistent(into, stand_ins)
    return incomplete


def is_in_use(path: Path) -> bool:
    """Whether another connection has the store open, as far as its state lets one tell."""
    with closing(apsw.Connection(str(path))) as connection:
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        try:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").fetchall()
        except apsw.BusyError:
            return True
        except (apsw.Error, UnicodeDecodeError):
            return False
    return False


@contextmanager
def _without_triggers(store: Store) -> Iterator[None]:
    """The rows that they would add are being copied too."""
    triggers = store.rows("SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'")
    for name, _ in triggers:
        store.rows(f'DROP TRIGGER "{name}"')
    yield
    for _, sql in triggers:
        store.rows(sql)


def _copy(rows: Iterable[Row | None], into: Store, shape: TableShape) -> bool:
    """Return whether every row was sound and new."""
    is_whole = True
    insert = f"INSERT INTO {shape.table} VALUES ({', '.join('?' * len(shape.names))})"
    for row in rows:
        try:
            if row is not None and shape.admits(row):
                into.rows(insert, row)
                continue
        except (apsw.ConstraintError, apsw.MismatchError):
            log_ignored()
        is_whole = False
    return is_whole


def _restore_identities(old: DamagedFile, into: Store) -> list[int]:
    """A session whose row is lost still has its id in an index, and so its turns can be kept."""
    insert = "INSERT OR IGNORE INTO sessions (pk, source, id) VALUES (?, ?, ?) RETURNING pk"
    sound = [row for row in old.identities() if list(map(type, row)) == [int, str, str]]
    return [number for row in sound for (number,) in into.rows(insert, row)]


def _make_consistent(store: Store, stand_ins: list[int]) -> None:
    store.run_many(
        """UPDATE sessions SET (created_at, updated_at, revision) =
           (SELECT min(at), max(at), coalesce(max(revision), 0) FROM turns WHERE session = ?1)
           WHERE pk = ?1""",
        [(session,) for session in stand_ins],
    )
    for (session,) in store.rows("SELECT pk FROM sessions"):
        recount(store, session)
    store.rows(
        "UPDATE turns SET output_block = NULL WHERE output_block NOT IN (SELECT pk FROM output_blocks)"
    )
    store.rows("DELETE FROM meta WHERE name NOT IN ('scrubber', 'copies') AND name NOT GLOB 'upkeep.*'")
    # Rows that passed unknown rules are scrubbed again.
    store.rows("INSERT OR IGNORE INTO meta VALUES ('scrubber', 'unknown')")

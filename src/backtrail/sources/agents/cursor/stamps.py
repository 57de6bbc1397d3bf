"""Telling which conversations changed, without reading a database of gigabytes.

Row numbers and lengths show nearly every change. They miss a value overwritten with one as long, so
content is checksummed too where that is cheap or likely: in a small database, and in recent conversations.
"""

import zlib
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import apsw
from msgspec import MsgspecError, Struct, field, json

from backtrail.base.log import ignoring, log_ignored
from backtrail.base.paths import write_private
from backtrail.errors import StoreError
from backtrail.sources.agents.cursor import rows
from backtrail.sources.readers.records import BadRecord
from backtrail.sources.readers.sqlite import database_fingerprint, is_settled, query_database
from backtrail.sources.readers.values import digest

_SMALL_DATABASE_BYTES = 16 << 20
_NEWEST_BUBBLES = 16
_TYPICAL_BUBBLE_BYTES = 4096


class Stamp(NamedTuple):
    """A conversation's own row, its bubbles, and 0 or a checksum of their content."""

    rowid: int
    length: int
    bubbles: int
    newest_bubble: int
    content: int

    @property
    def size(self) -> int:
        return self.length + self.bubbles * _TYPICAL_BUBBLE_BYTES


class _Survey(Struct):
    """Ids and numbers only: no text is kept outside the store."""

    state: str = ""
    last_rowid: int = 0
    is_small: bool = True
    stamps: dict[str, Stamp] = field(default_factory=dict)


def stamp_conversations(database: str, recent: Collection[str], cache: Path | None) -> dict[str, Stamp]:
    """A large database's stamps are kept in `cache`, so that the next scan looks only at what is new."""
    memo = cache / f"cursor-{digest(database) % 2**64:x}.json" if cache else None
    known, state = _load(memo), database_fingerprint(database)
    if known.state == state:
        return known.stamps
    trusted_state = state if is_settled(database) else ""
    survey = query_database(database, partial(_survey, known=known, recent=recent))
    survey.state = trusted_state
    if memo and not survey.is_small and survey != known and memo.parents[1].is_dir():
        with ignoring(StoreError):
            write_private(memo, json.encode(survey))
    return survey.stamps


def checksum(value: Any) -> int:
    return zlib.crc32(json.encode(value))


def _load(memo: Path | None) -> _Survey:
    try:
        return json.decode(memo.read_bytes(), type=_Survey) if memo else _Survey()
    except (OSError, ValueError, MsgspecError):
        log_ignored()
        return _Survey()


def _survey(connection: apsw.Connection, known: _Survey, recent: Collection[str]) -> _Survey:
    is_small = connection.pragma("page_count") * connection.pragma("page_size") <= _SMALL_DATABASE_BYTES
    last_rowid = connection.execute("SELECT max(rowid) FROM cursorDiskKV").get or 0
    # Once the last rows are deleted their numbers are used again, and no longer show what is new.
    reusable = known.stamps if last_rowid >= known.last_rowid else {}
    grown = _with_bubbles_after(connection, known.last_rowid) if reusable else set()
    stamps = {}
    for row in rows.composer_rows(connection):
        before, is_watched = reusable.get(row.id), is_small or row.id in recent
        if before and before[:2] == (row.rowid, row.size) and not is_watched and row.id not in grown:
            stamps[row.id] = before
            continue
        bubbles, newest = connection.execute(
            "SELECT count(*), max(rowid) FROM cursorDiskKV WHERE key > ? AND key < ?",
            rows.bubble_range(row.id),
        ).get
        content = _content_checksum(connection, row.id) if is_watched else 0
        stamps[row.id] = Stamp(row.rowid, row.size, bubbles, newest or 0, content)
    return _Survey("", last_rowid, is_small, stamps)


def _with_bubbles_after(connection: apsw.Connection, rowid: int) -> set[str]:
    keys: Any = connection.execute(
        "SELECT CAST(key AS BLOB) FROM cursorDiskKV NOT INDEXED WHERE rowid > ? AND key GLOB 'bubbleId:*:*'",
        (rowid,),
    )
    return {key.decode("utf-8", "replace").split(":")[1] for (key,) in keys}


def _content_checksum(connection: apsw.Connection, conversation: str) -> int:
    bubbles: Any = connection.execute(
        "SELECT rowid, octet_length(value), key FROM cursorDiskKV WHERE key > ? AND key < ?",
        rows.bubble_range(conversation),
    ).fetchall()
    total = checksum(bubbles)
    for key in (f"composerData:{conversation}", *(key for *_, key in sorted(bubbles)[-_NEWEST_BUBBLES:])):
        with ignoring(BadRecord):
            total = zlib.crc32(rows.raw_value(connection, key) or b"", total)
    return total

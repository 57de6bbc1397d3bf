"""When a file or table of an unknown format last held a conversation, going by what all formats share."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import apsw

from backtrail.base.log import log_ignored
from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.sources.readers.files import read_side_json
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.sqlite import query_database
from backtrail.sources.readers.tail import latest_objects
from backtrail.sources.readers.values import mapping, moment

DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
FILE_SUFFIXES = (".jsonl", ".ndjson", ".json")

_SPEAKER_FIELDS = ("role", "type", "sender", "author", "kind")
_ASKS = regex(r"(?:user|human)(?:[._]?(?:message|prompt))?", re.IGNORECASE)
_ANSWERS = regex(r"(?:assistant|model|gemini)(?:[._]?message)?|agent[._]?message", re.IGNORECASE)
_TIME_FIELDS = ("timestamp", "time", "ts", "created_at", "createdAt", "time_created", "created")
_MESSAGE_TABLE = regex(r"message|turn|event|item|chat|conversation", re.IGNORECASE)
_MOST_RECORDS = 2000
# After this many old or undated records in a row, the rest is old too.
_LONGEST_QUIET_RUN = 30
_DEEPEST = 4


def has_exchange_after(path: str, since: float) -> bool:
    """Whether a JSON or JSON Lines file ends with both a prompt and a reply that are later than `since`."""
    return _has_exchange([read_side_json(path)] if path.endswith(".json") else latest_objects(path), since)


def table_with_exchange_after(path: str, since: float) -> str | None:
    def search(connection: apsw.Connection) -> str | None:
        tables = connection.execute(
            "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND NOT wr"
        ).fetchall()
        names = [str(name) for (name,) in tables if _MESSAGE_TABLE.search(str(name))]
        return next((name for name in names if _has_exchange(_last_rows(connection, name), since)), None)

    try:
        return query_database(path, search)
    except (SourceError, UnicodeError):
        log_ignored()  # the source that needs this database says so itself
        return None


def _last_rows(connection: apsw.Connection, table: str) -> Iterator[dict[str, Any]]:
    names = [str(name) for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))]
    quoted = table.replace('"', '""')
    for row in connection.execute(f'SELECT * FROM "{quoted}" ORDER BY rowid DESC LIMIT {_MOST_RECORDS}'):
        yield dict(zip(names, map(decode_embedded, row), strict=False))


def _has_exchange(records: Iterable[Any], since: float) -> bool:
    """`records` come newest first. A long turn has many between its prompt and its end."""
    asks = answers = False
    quiet = 0
    for record in islice(records, _MOST_RECORDS):
        speakers = [speaker for speaker, at in _speakers(record, None, 0) if at > since]
        asks = asks or any(map(_ASKS.fullmatch, speakers))
        answers = answers or any(map(_ANSWERS.fullmatch, speakers))
        quiet = 0 if speakers else quiet + 1
        if (asks and answers) or quiet > _LONGEST_QUIET_RUN:
            break
    return asks and answers


def _speakers(value: Any, at: float | None, depth: int) -> Iterator[tuple[str, float]]:
    """A message may go by the time of the record around it, unless it is in a list, where it may be old."""
    if isinstance(value, list):
        for item in value[-_MOST_RECORDS:] if depth < _DEEPEST else ():
            yield from _speakers(item, None, depth + 1)
    elif isinstance(value, dict) and not _is_not_conversation(value):
        at = _time_of(value) or at
        if at:
            yield from ((name, at) for field in _SPEAKER_FIELDS if isinstance(name := value.get(field), str))
        for inner in value.values() if depth < _DEEPEST else ():
            yield from _speakers(inner, at, depth + 1)


def _is_not_conversation(record: dict[str, Any]) -> bool:
    """Copies of a request to the model or of a subagent's talk, and filler that the client wrote."""
    return (
        "request" in str(record.get("type"))[:100]
        or record.get("type") == "progress"
        or True in (record.get("isMeta"), record.get("isSidechain"))
        or (mapping(record.get("message")).get("model") == "<synthetic>")
    )


def _time_of(record: dict[str, Any]) -> float | None:
    stamps = (mapping(record[name]).get("created", record[name]) for name in _TIME_FIELDS if name in record)
    return next(filter(None, map(moment, stamps)), None)

"""The rows of the global database, reached by key or key range. Values come as bytes, valid text or not."""

from typing import Any, NamedTuple

import apsw

from backtrail.sources.readers.editors.state import item
from backtrail.sources.readers.jsonl import MAX_LINE_BYTES, TOO_LONG
from backtrail.sources.readers.records import BROKEN, BadRecord, decode_any, decode_embedded
from backtrail.sources.readers.sqlite import columns
from backtrail.sources.readers.values import mapping, mappings, moment, text

Json = dict[str, Any]

MESSAGE_LISTS = ("fullConversationHeadersOnly", "conversation")

_HEADER_COLUMNS = (
    "composerId",
    "workspaceId",
    "createdAt",
    "lastUpdatedAt",
    "checkpointAt",
    "isArchived",
    "isSubagent",
)
_ACTIVITY = ("createdAt", "lastUpdatedAt", "conversationCheckpointLastUpdatedAt", "checkpointAt")


class ComposerRow(NamedTuple):
    """Saving a row anew gives it the highest `rowid`."""

    id: str
    rowid: int
    size: int


def composer_rows(connection: apsw.Connection) -> list[ComposerRow]:
    """Every conversation, the last saved first. No value is loaded."""
    found: Any = connection.execute(
        """SELECT CAST(substr(key, length('composerData:') + 1) AS BLOB), rowid, octet_length(value)
           FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;'"""
    )
    rows = [ComposerRow(key.decode("utf-8", "replace"), rowid, size) for key, rowid, size in found if size]
    return sorted(rows, key=lambda row: -row.rowid)


def last_saved(connection: apsw.Connection, limit: int) -> list[str]:
    found: Any = connection.execute(
        """SELECT CAST(substr(key, length('composerData:') + 1) AS BLOB) FROM cursorDiskKV
           WHERE key > 'composerData:' AND key < 'composerData;' ORDER BY +rowid DESC LIMIT ?""",
        (limit,),
    )
    return [key.decode("utf-8", "replace") for (key,) in found]


def bubble_range(conversation: str) -> tuple[str, str]:
    return f"bubbleId:{conversation}:", f"bubbleId:{conversation};"


def has_bubbles(connection: apsw.Connection) -> bool:
    query = (
        "SELECT 1 FROM cursorDiskKV WHERE key > 'bubbleId:' AND key < 'bubbleId;' AND value NOT NULL LIMIT 1"
    )
    return bool(connection.execute(query).get)


def plan_registry(connection: apsw.Connection) -> Json:
    return mapping(item(connection, "composer.planRegistry"))


def raw_value(connection: apsw.Connection, key: str) -> bytes | None:
    """None if there is no such row, or it is empty."""
    size, value = connection.execute(
        """SELECT octet_length(value), CASE WHEN octet_length(value) <= ? THEN CAST(value AS BLOB) END
           FROM cursorDiskKV WHERE key = ?""",
        (MAX_LINE_BYTES, key),
    ).get or (0, None)
    if size and value is None:
        raise BadRecord(TOO_LONG)
    return value or None


def record(connection: apsw.Connection, key: str) -> Json | None:
    if (raw := raw_value(connection, key)) is None:
        return None
    if not isinstance(value := decode_any(raw), dict | None):
        raise BadRecord(BROKEN)
    return value


def composer(connection: apsw.Connection, conversation: str) -> Json:
    """For a quick look. Empty if the row is missing or broken, which reading the conversation reports."""
    try:
        return record(connection, f"composerData:{conversation}") or {}
    except BadRecord:
        return {}


def global_headers(connection: apsw.Connection) -> dict[str, Json]:
    """The list of Cursor 3.0, overlaid with the table of later builds."""
    headers = _by_id(mapping(item(connection, "composer.composerHeaders")).get("allComposers"))
    present = columns(connection, "composerHeaders")
    if {"composerId", "value"} <= present:
        names = [name for name in _HEADER_COLUMNS if name in present]
        for value, *cells in connection.execute(
            f"SELECT CAST(value AS BLOB), {', '.join(names)} FROM composerHeaders"
        ):
            row = {
                name: cell
                for name, cell in zip(names, cells, strict=True)
                if isinstance(cell, str | int | float)
            }
            key = text(row.get("composerId"))
            headers[key] = headers.get(key, {}) | mapping(decode_embedded(value)) | row
    return headers


def workspace_headers(connection: apsw.Connection) -> dict[str, Json]:
    """The list up to Cursor 2.6. After its migration only the ids of open tabs are left."""
    listed = mapping(item(connection, "composer.composerData"))
    tabs = (listed.get(name) for name in ("selectedComposerIds", "lastFocusedComposerIds"))
    return {key: {} for ids in tabs for key in strings(ids)} | _by_id(listed.get("allComposers"))


def last_activity(header: Json) -> float:
    """0 if the header does not say."""
    return max([moment(header[name]) or 0 for name in _ACTIVITY if name in header], default=0)


def strings(value: Any) -> list[str]:
    return [entry for entry in value if isinstance(entry, str)] if isinstance(value, list) else []


def _by_id(headers: Any) -> dict[str, Json]:
    return {key: header for header in mappings(headers) if (key := text(header.get("composerId")))}


def file_content(connection: apsw.Connection, name: str) -> str | None:
    """A version of a file that an edit's result names. None if it is gone or too large."""
    try:
        content = raw_value(connection, f"composer.content.{name.removeprefix('composer.content.')}")
    except BadRecord:
        return None
    return None if content is None else content.decode("utf-8", "replace")

"""OpenCode's database. It also has tables of credentials, which no query here names."""

from collections import Counter
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import apsw

from backtrail.errors import SourceError
from backtrail.sources.base import Reading, Ref
from backtrail.sources.readers.records import BROKEN, BadRecord, decode_any, decode_embedded
from backtrail.sources.readers.sqlite import columns, database_fingerprint, query_database
from backtrail.sources.readers.values import digest, mapping, moment

if TYPE_CHECKING:
    from backtrail.sources.agents.opencode.conversation import Conversation, Json

NEEDED = {
    "session": {"id", "parent_id", "directory", "title", "time_created", "time_updated"},
    "message": {"id", "session_id", "time_created", "time_updated", "data"},
    "part": {"id", "message_id", "session_id", "time_updated", "data"},
}
TODO_COLUMNS = {"session_id", "content", "status", "position"}

_MAX_ROW_BYTES = 64 << 20
_BYTES_A_MESSAGE = 4096
_DATA = f"CASE WHEN octet_length(data) <= {_MAX_ROW_BYTES} THEN CAST(data AS BLOB) END"
# A session's own time lags, and only its latest messages change in place. The rest comes from indexes.
_LATEST = "SELECT id FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 3"
_CHANGES = f"""
    (SELECT count(*) FROM message WHERE session_id = s.id),
    (SELECT max(time_updated) FROM part WHERE message_id IN ({_LATEST})),
    (SELECT max(rowid) FROM part WHERE session_id = s.id),
    (SELECT total(time_updated) + total(octet_length(data)) FROM message WHERE id IN ({_LATEST})),
    (SELECT total(time_updated) + total(octet_length(data)) FROM part WHERE message_id IN ({_LATEST}))"""


def missing_columns(connection: apsw.Connection) -> str | None:
    """What has moved, in words."""
    for table, needed in NEEDED.items():
        if not (present := columns(connection, table)):
            return f"there is no table `{table}`"
        if lost := sorted(needed - present):
            return f"the table `{table}` has no column `{'` or `'.join(lost)}`"
    return None


def list_sessions(path: str) -> list[Ref]:
    return _list_sessions(path, database_fingerprint(path))


@lru_cache(maxsize=4)
def _list_sessions(path: str, _fingerprint: str) -> list[Ref]:
    def select(connection: apsw.Connection) -> list[Ref]:
        if not connection.execute("SELECT 1 FROM sqlite_schema LIMIT 1").fetchall():
            return []
        if problem := missing_columns(connection):
            raise SourceError(f"cannot read {path}: {problem}. Run `backtrail doctor --source opencode`.")
        todo_list = (
            "(SELECT CAST(group_concat(status || content) AS BLOB) FROM todo WHERE session_id = s.id)"
            if columns(connection, "todo") >= TODO_COLUMNS
            else "NULL"
        )
        selected = f"id, time_updated, {_CHANGES}, {todo_list}, {_session_fields(connection)}"
        rows = connection.execute(f"SELECT {selected} FROM session AS s")
        return [
            Ref(
                id=str(row[0]),
                path=path,
                fingerprint=str(digest(repr(row))),
                modified=max(moment(row[1]) or 0, moment(row[3]) or 0),
                size=row[2] * _BYTES_A_MESSAGE,
            )
            for row in rows
        ]

    return query_database(path, select)


def load_session(ref: Ref, reading: Reading) -> "Conversation":
    def select(connection: apsw.Connection) -> "Conversation":
        reading.skipped = Counter()
        return select_conversation(connection, ref.id, reading)

    return query_database(ref.path, select)


def select_conversation(connection: apsw.Connection, session_id: str, reading: Reading) -> "Conversation":
    from backtrail.sources.agents.opencode.conversation import READ_PARTS, Conversation, Message, last_copied

    info = _select_info(connection, session_id)
    messages: dict[str, Message] = {}
    for key, created, data in connection.execute(
        f"SELECT id, time_created, {_DATA} FROM message WHERE session_id = ? ORDER BY time_created, id",
        (session_id,),
    ):
        messages[key] = Message({"time": {"created": created}} | _decoded(data, reading) | {"id": key}, [])
    for key, message, data in connection.execute(
        f"SELECT id, message_id, {_DATA} FROM part WHERE session_id = ? ORDER BY id", (session_id,)
    ):
        if message in messages and (part := _decoded(data, reading)).get("type") in READ_PARTS:
            messages[message].parts.append(part | {"id": key})
    ordered = list(messages.values())
    copied = last_copied(info, ordered)
    source = _fork_source(connection, info, copied.info["id"]) if copied else None
    return Conversation(info, ordered, _select_todos(connection, session_id), source)


def _session_fields(connection: apsw.Connection) -> str:
    """Text as blobs, so that invalid UTF-8 in one row does not cost the table."""
    present = columns(connection, "session")
    texts = (
        f"CAST({n} AS BLOB)" if n in present else "NULL"
        for n in ("directory", "title", "parent_id", "revert")
    )
    return ", ".join(["time_created", "time_archived" if "time_archived" in present else "NULL", *texts])


def _select_info(connection: apsw.Connection, session_id: str) -> "Json":
    query = f"SELECT {_session_fields(connection)} FROM session WHERE id = ?"
    for created, archived, *blobs in connection.execute(query, (session_id,)):
        directory, title, parent, revert = map(_text, blobs)
        return {
            "directory": directory,
            "title": title,
            "parentID": parent,
            "revert": decode_embedded(revert),
            "time": {"created": created, "archived": archived},
        }
    raise SourceError(f"the session {session_id} was deleted while it was being read.")


def _select_todos(connection: apsw.Connection, session_id: str) -> list["Json"]:
    if not columns(connection, "todo") >= TODO_COLUMNS:
        return []
    query = "SELECT CAST(content AS BLOB), status FROM todo WHERE session_id = ? ORDER BY position"
    return [{"content": _text(row[0]), "status": row[1]} for row in connection.execute(query, (session_id,))]


def _fork_source(connection: apsw.Connection, info: "Json", last_copy: str) -> str | None:
    """The oldest session with a message of the same millisecond as the last copied one."""
    rows = connection.execute(
        """SELECT s.id FROM session AS s WHERE s.time_created < ? AND EXISTS (
               SELECT 1 FROM message WHERE session_id = s.id
               AND time_created = (SELECT time_created FROM message WHERE id = ?))
           ORDER BY s.time_created LIMIT 1""",
        (info["time"]["created"], last_copy),
    ).fetchall()
    return str(rows[0][0]) if rows else None


def _text(blob: Any) -> str:
    return blob.decode("utf-8", "replace") if isinstance(blob, bytes) else ""


def _decoded(data: bytes | None, reading: Reading) -> "Json":
    try:
        decoded = {} if data is None else mapping(decode_any(data))
    except BadRecord:
        decoded = {}
    if not decoded:
        reading.skip("over 64 MB" if data is None else BROKEN)
    return decoded

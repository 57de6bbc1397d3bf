"""OpenCode's database. It also has tables of credentials, which no query here names."""

from collections import Counter
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import apsw

from backtrail.errors import SourceError
from backtrail.sources.base import Reading, Ref
from backtrail.sources.readers.records import decode_embedded, decode_object
from backtrail.sources.readers.sqlite import columns, database_fingerprint, query_database, select_rows
from backtrail.sources.readers.values import digest, moment, text

if TYPE_CHECKING:
    from backtrail.sources.agents.opencode.conversation import Conversation, Json, Message

_SESSION_COLUMNS = {"id", "parent_id", "directory", "title", "time_created", "time_updated"}
_MESSAGE_COLUMNS = {"id", "session_id", "time_created", "time_updated", "data"}
_VERSION_1 = {
    "session": _SESSION_COLUMNS,
    "message": _MESSAGE_COLUMNS,
    "part": {"id", "message_id", "session_id", "time_updated", "data"},
}
_VERSION_2 = {"session_v2": _SESSION_COLUMNS, "session_message": _MESSAGE_COLUMNS | {"type", "seq"}}
TODO_COLUMNS = {"session_id", "content", "status", "position"}

_INFO = (
    "id",
    "directory",
    "title",
    "parent_id",
    "revert",
    "fork_session_id",
    "time_created",
    "time_archived",
)
_BYTES_A_MESSAGE = 4096
# A session's own time lags, and only its latest messages change in place. The rest comes from indexes.
_LATEST = "SELECT id FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 3"
_CHANGES = f"""
    (SELECT count(*) FROM message WHERE session_id = s.id),
    (SELECT max(time_updated) FROM part WHERE message_id IN ({_LATEST})),
    (SELECT max(rowid) FROM part WHERE session_id = s.id),
    (SELECT total(time_updated) + total(octet_length(data)) FROM message WHERE id IN ({_LATEST})),
    (SELECT total(time_updated) + total(octet_length(data)) FROM part WHERE message_id IN ({_LATEST}))"""
_LATEST_2 = "SELECT id FROM session_message WHERE session_id = s.id ORDER BY seq DESC LIMIT 3"
_CHANGES_2 = f"""
    (SELECT count(*) FROM session_message WHERE session_id = s.id),
    (SELECT max(time_updated) FROM session_message WHERE id IN ({_LATEST_2})),
    (SELECT total(time_updated) + total(octet_length(data)) FROM session_message WHERE id IN ({_LATEST_2}))"""


class Listing(NamedTuple):
    """`unread` says where the database holds conversation that the `refs` leave out."""

    refs: list[Ref]
    unread: str | None = None


def session_tables(connection: apsw.Connection) -> list[str]:
    """Version 2's first: an upgrade copies each session, and leaves the old tables as they were."""
    return [table for table in ("session_v2", "session") if columns(connection, table)]


def missing_columns(connection: apsw.Connection) -> str | None:
    """What has moved, in words."""
    for table, needed in (_VERSION_2 if columns(connection, "session_v2") else _VERSION_1).items():
        if not (present := columns(connection, table)):
            return f"there is no table `{table}`"
        if lost := sorted(needed - present):
            return f"the table `{table}` has no column `{'` or `'.join(lost)}`"
    return None


def unread_tables(connection: apsw.Connection) -> str | None:
    """The client creates tables a release or two before it moves the conversation to them."""
    if columns(connection, "session_v2"):
        query = """SELECT 1 FROM session_part AS part JOIN session_message ON id = message_id
                   WHERE coalesce(CASE WHEN json_valid(session_message.data)
                                  THEN json_array_length(session_message.data, '$.content') END, 0) = 0
                     AND session_message.type = 'assistant' LIMIT 1"""
        if "message_id" in columns(connection, "session_part") and connection.execute(query).fetchall():
            return "replies have moved from the table `session_message` to `session_part`, which is not read"
    elif columns(connection, "session_message") >= {"session_id", "type"}:
        query = """SELECT 1 FROM session_message AS new WHERE type IN ('user', 'assistant')
                   AND NOT EXISTS (SELECT 1 FROM message WHERE session_id = new.session_id) LIMIT 1"""
        if connection.execute(query).fetchall():
            return "the table `session_message` holds messages of sessions that cannot be listed"
    return None


def list_sessions(path: str, source: str) -> Listing:
    return _list_sessions(path, source, database_fingerprint(path))


@lru_cache(maxsize=4)
def _list_sessions(path: str, source: str, _fingerprint: str) -> Listing:
    def select(connection: apsw.Connection) -> Listing:
        if not connection.execute("SELECT 1 FROM sqlite_schema LIMIT 1").fetchall():
            return Listing([])
        if problem := missing_columns(connection):
            raise SourceError(f"cannot read {path}: {problem}. Run `backtrail doctor --source {source}`.")
        refs: dict[str, Ref] = {}
        for table in session_tables(connection):
            for row in _changes(connection, table):
                modified, size = max(moment(row[1]) or 0, moment(row[3]) or 0), row[2] * _BYTES_A_MESSAGE
                mark = str(digest(repr(row)))
                ref = Ref(
                    id=str(row[0]), path=path, fingerprint=mark, modified=modified, size=size, hint=table
                )
                refs.setdefault(ref.id, ref)
        return Listing(list(refs.values()), unread_tables(connection))

    return query_database(path, select)


def _changes(connection: apsw.Connection, table: str) -> list[tuple[Any, ...]]:
    """For each session: its id, its time, its number of messages, their time, and all else that is read."""
    present = columns(connection, table)
    selected = ["id", "time_updated", _CHANGES if table == "session" else _CHANGES_2]
    selected += [f"CAST({name} AS BLOB)" for name in _INFO if name in present]
    if columns(connection, "todo") >= TODO_COLUMNS:
        selected.append(
            "(SELECT CAST(group_concat(status || content) AS BLOB) FROM todo WHERE session_id = s.id)"
        )
    return list(connection.execute(f"SELECT {', '.join(selected)} FROM {table} AS s"))


def load_session(ref: Ref, reading: Reading) -> "Conversation":
    def select(connection: apsw.Connection) -> "Conversation":
        reading.skipped = Counter()
        return select_conversation(connection, ref.hint, ref.id, reading)

    return query_database(ref.path, select)


def select_conversation(
    connection: apsw.Connection, table: str, session_id: str, reading: Reading
) -> "Conversation":
    from backtrail.sources.agents.opencode import version_2
    from backtrail.sources.agents.opencode.conversation import Conversation, last_copied

    info = _select_info(connection, table, session_id)
    if table == "session_v2":
        older = _select_messages(connection, session_id, Reading())
        messages, todos = version_2.select_messages(connection, session_id, reading, older), None
    else:
        older = messages = _select_messages(connection, session_id, reading)
        names, clauses = ("content", "status"), "WHERE session_id = ? ORDER BY position"
        has_todos = columns(connection, "todo") >= TODO_COLUMNS
        todos = select_rows(connection, "todo", names, clauses, session_id) if has_todos else []
    copied = last_copied(info, older)
    source = _fork_source(connection, info, copied.info["id"]) if copied else None
    return Conversation(info, messages, todos, info["forkedFrom"] or source)


def _select_messages(connection: apsw.Connection, session_id: str, reading: Reading) -> list["Message"]:
    from backtrail.sources.agents.opencode.conversation import READ_PARTS, Message

    messages: dict[str, Message] = {}
    names, clauses = ("id", "time_created", "data"), "WHERE session_id = ? ORDER BY time_created, id"
    for row in select_rows(connection, "message", names, clauses, session_id):
        info = {"time": {"created": row["time_created"]}} | decode_object(row["data"], reading)
        messages[row["id"]] = Message(info | {"id": row["id"]}, [])
    names, clauses = ("id", "message_id", "data"), "WHERE session_id = ? ORDER BY id"
    for row in select_rows(connection, "part", names, clauses, session_id):
        message = messages.get(row["message_id"])
        if message and (part := decode_object(row["data"], reading)).get("type") in READ_PARTS:
            message.parts.append(part | {"id": row["id"]})
    return list(messages.values())


def _select_info(connection: apsw.Connection, table: str, session_id: str) -> "Json":
    for row in select_rows(connection, table, _INFO, "WHERE id = ?", session_id):
        return {
            "directory": text(row["directory"]),
            "title": row["title"],
            "parentID": row["parent_id"],
            "forkedFrom": text(row["fork_session_id"]),
            "revert": decode_embedded(row["revert"]),
            "time": {"created": row["time_created"], "archived": row["time_archived"]},
        }
    raise SourceError(f"the session {session_id} was deleted while it was being read.")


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

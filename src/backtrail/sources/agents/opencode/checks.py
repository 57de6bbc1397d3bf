"""What `doctor` checks about OpenCode."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import apsw

from backtrail.errors import SourceError
from backtrail.model import Check
from backtrail.sources.agents.opencode.conversation import Conversation, Json
from backtrail.sources.agents.opencode.database import (
    TODO_COLUMNS,
    missing_columns,
    select_conversation,
    session_tables,
    unread_tables,
)
from backtrail.sources.agents.opencode.storage import list_files, load_files
from backtrail.sources.base import Reading
from backtrail.sources.readers.format_checks import ExpectedFields, check_files, check_records, moved
from backtrail.sources.readers.sqlite import columns, query_database

_EXPECTED_FIELDS = (
    ExpectedFields("type", "session", ("directory", "time.created")),
    ExpectedFields("role", "user", ("time.created",), is_usual=True),
    ExpectedFields("type", "text", ("text",), is_usual=True),
    ExpectedFields("type", "tool", ("tool", "state.status", "state.input")),
)


def checks(source: str, label: str, databases: list[str], storage: Path) -> Iterator[Check]:
    name = f"{source}: format"
    for path in databases:
        try:
            yield from query_database(path, partial(_check_database, name, label, path))
        except SourceError as error:
            yield Check(name, "fail", str(error), f"Close {label} and try again, or restore the file.")
    if not databases:
        refs = {ref.path: ref for ref in list_files(storage, (), lambda _: None)}
        yield from check_files(
            source,
            label,
            refs.values(),
            _EXPECTED_FIELDS,
            lambda path: _records(load_files(refs[path], Reading())),
        )


def _check_database(name: str, label: str, path: str, connection: apsw.Connection) -> list[Check]:
    if problem := missing_columns(connection) or _lost_todos(connection) or unread_tables(connection):
        return [moved(name, label, f"In {path}, {problem}.")]
    table = session_tables(connection)[0]
    newest = connection.execute(f"SELECT id FROM {table} ORDER BY time_updated DESC LIMIT 5").fetchall()
    sessions = {
        f"{path} ({key})": _records(select_conversation(connection, table, str(key), Reading()))
        for (key,) in newest
    }
    return check_records(name, label, sessions, _EXPECTED_FIELDS) if sessions else []


def _lost_todos(connection: apsw.Connection) -> str | None:
    """Version 2 has no todo list."""
    lost = [] if columns(connection, "session_v2") else sorted(TODO_COLUMNS - columns(connection, "todo"))
    return f"the table `todo` has no column `{'` or `'.join(lost)}`" if lost else None


def _records(conversation: Conversation) -> list[Json]:
    messages = (record for message in conversation.messages for record in (message.info, *message.parts))
    return [conversation.info | {"type": "session"}, *messages]

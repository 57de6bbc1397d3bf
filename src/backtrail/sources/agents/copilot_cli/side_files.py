"""What Copilot CLI keeps beside a session's events: its name, its plan and its todos."""

import os
from collections.abc import Iterator
from pathlib import Path

import apsw

from backtrail.model import Todo
from backtrail.sources.base import Reading
from backtrail.sources.events import Event, Facts, Plan, Title, TodoList
from backtrail.sources.readers.files import fingerprint, read_plan_text, read_side_text
from backtrail.sources.readers.sqlite import columns, database_fingerprint, query_database
from backtrail.sources.readers.values import mapping, text, todo_status

TODO_COLUMNS = {"title", "status"}


def side_fingerprint(folder: str) -> str:
    texts = (fingerprint(os.path.join(folder, name)) for name in ("workspace.yaml", "plan.md"))
    return "/".join(["", *texts, database_fingerprint(os.path.join(folder, "session.db"))])


def side_events(folder: Path, reading: Reading) -> Iterator[Event]:
    if (workspace := read_workspace(folder)) is None:
        reading.skip("in a workspace.yaml that is not YAML")
    else:
        yield Facts(cwd=workspace.get("cwd"), branch=workspace.get("branch"))
        name = workspace.get("name") or workspace.get("summary", "")
        yield Title(name, by_user=workspace.get("user_named") == "true")
    yield Plan(read_plan_text(folder / "plan.md"))
    if (folder / "session.db").is_file():
        yield TodoList(query_database(folder / "session.db", _select_todos))


def read_workspace(folder: Path) -> dict[str, str] | None:
    """Every value as text, so that a session may be named `no` or `1.10`. None if the file is broken."""
    import yaml

    try:
        loaded = yaml.load(read_side_text(folder / "workspace.yaml") or "", yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
    return {key: value for key, value in mapping(loaded).items() if text(value) not in ("", "null")}


def _select_todos(connection: apsw.Connection) -> list[Todo]:
    if not columns(connection, "todos") >= TODO_COLUMNS:
        return []
    # As blobs, so that invalid UTF-8 in one row does not cost the list.
    rows = connection.execute("SELECT CAST(title AS BLOB), CAST(status AS BLOB) FROM todos ORDER BY rowid")
    decoded = ([(blob or b"").decode("utf-8", "replace") for blob in row] for row in rows)
    return [Todo(title, todo_status(status)) for title, status in decoded if title]

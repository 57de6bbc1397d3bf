"""What `doctor` checks about Copilot CLI."""

from collections.abc import Iterator
from pathlib import Path

from backtrail.errors import SourceError
from backtrail.model import Check
from backtrail.sources.agents.copilot_cli.side_files import TODO_COLUMNS, read_workspace
from backtrail.sources.base import Ref
from backtrail.sources.readers.format_checks import ExpectedFields, check_files, moved
from backtrail.sources.readers.sqlite import columns, query_database

_EXPECTED_FIELDS = (
    ExpectedFields("type", "session.start", ("timestamp",), is_usual=True),
    ExpectedFields("type", "user.message", ("timestamp", "data.content"), is_usual=True),
    ExpectedFields("type", "assistant.message", ("data.content",)),
    ExpectedFields("type", "tool.execution_start", ("data.toolCallId", "data.toolName")),
    ExpectedFields("type", "tool.execution_complete", ("data.toolCallId", "data.success")),
    ExpectedFields("type", "permission.requested", ("data.requestId",)),
)
_NEWEST_SESSIONS = 5


def checks(source: str, label: str, refs: list[Ref]) -> Iterator[Check]:
    yield from check_files(source, label, refs, _EXPECTED_FIELDS)
    name = f"{source}: side files"
    for ref in sorted(refs, key=lambda ref: -ref.modified)[:_NEWEST_SESSIONS]:
        try:
            if problem := _side_file_problem(Path(ref.path).parent):
                yield moved(name, label, problem)
                return
        except SourceError as error:
            yield Check(name, "fail", str(error), "Check the file and its permissions.")
            return


def _side_file_problem(folder: Path) -> str | None:
    if (folder / "workspace.yaml").is_file() and "cwd" not in (read_workspace(folder) or {}):
        return f"{folder / 'workspace.yaml'} has no `cwd`, or is not YAML."
    if (database := folder / "session.db").is_file():
        present = query_database(database, lambda connection: columns(connection, "todos"))
        if present and (lost := sorted(TODO_COLUMNS - present)):
            return f"In {database}, the table `todos` has no column `{'` or `'.join(lost)}`."
    return None

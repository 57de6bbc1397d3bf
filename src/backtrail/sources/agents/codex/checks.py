"""What `doctor` checks about Codex."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import apsw

from backtrail.errors import SourceError
from backtrail.model import Check
from backtrail.sources.agents.codex.threads import newest_state_database
from backtrail.sources.base import Ref
from backtrail.sources.readers.format_checks import ExpectedFields, check_files, moved
from backtrail.sources.readers.sqlite import columns, query_database

_LABEL = "Codex"
_EXPECTED_FIELDS = (
    ExpectedFields("type", "session_meta", ("payload.id", "payload.cwd", "timestamp"), is_usual=True),
    ExpectedFields("type", "event_msg", ("payload.type",)),
    ExpectedFields("type", "response_item", ("payload.type",)),
    ExpectedFields("payload.type", "item_completed", ("payload.item.type",)),
    ExpectedFields("payload.item.type", "UserMessage", ("payload.item.content",)),
    ExpectedFields("payload.item.type", "AgentMessage", ("payload.item.content",)),
    ExpectedFields("payload.type", "user_message", ("payload.message",)),
    ExpectedFields("payload.type", "agent_message", ("payload.message",)),
)
# `name` is left out: older versions keep a thread's name in `title`.
_THREAD_COLUMNS = ("id", "title", "cwd", "archived")


def checks(database_folder: Path, refs: Iterable[Ref]) -> Iterator[Check]:
    refs = list(refs)
    yield from check_files("codex", _LABEL, refs, _EXPECTED_FIELDS)
    if database := newest_state_database(database_folder, lambda _: None):
        yield from _threads(database, {ref.id for ref in refs})


def _threads(database: str, rollouts: set[str]) -> Iterator[Check]:
    name = "codex: threads"
    try:
        present, listed = query_database(database, _look)
    except SourceError as error:
        yield Check(name, "fail", f"Thread names are unknown: {error}", "Check the file, or retry.")
        return
    if not present:
        yield moved(name, _LABEL, f"{database} has no table `threads`, so thread names are unknown.")
    elif lost := [column for column in _THREAD_COLUMNS if column not in present]:
        yield moved(name, _LABEL, f"The table `threads` in {database} has no `{'` or `'.join(lost)}`.")
    elif listed and rollouts.isdisjoint(listed):
        check = moved(name, _LABEL, f"None of the newest threads in {database} has a rollout that was found.")
        check.status = "warn"  # the rollouts may have been deleted by hand
        yield check
    else:
        yield Check(name, "ok", f"Names and archive flags are read from {database}.")


def _look(connection: apsw.Connection) -> tuple[set[str], list[object]]:
    present = columns(connection, "threads")
    order = "updated_at" if "updated_at" in present else "id"
    newest = (
        connection.execute(f"SELECT id FROM threads ORDER BY {order} DESC LIMIT 5") if "id" in present else ()
    )
    return present, [thread_id for (thread_id,) in newest]

"""For agents that leave no sign of life: match a process to a session, and judge by age and CPU use."""

import os
import time
from collections.abc import Mapping, Sequence

from backtrail.base.log import ignoring
from backtrail.base.processes.table import Process, descendants, own_processes, working_folder
from backtrail.core.live.cpu import busy_groups
from backtrail.core.workspace import Workspace
from backtrail.errors import SourceError
from backtrail.model import LiveState
from backtrail.sources.base import LiveSignal
from backtrail.store import running
from backtrail.store.sessions import SessionRow, session_by_id, sessions_by_pk

WORKING_SECONDS = 90
IDLE_SECONDS = 15 * 60

_SHORTEST_ID = 8
_LONGEST_ID = 200


def guess_signals(
    workspace: Workspace, programs: Mapping[str, Sequence[Process]]
) -> dict[tuple[str, str], LiveSignal]:
    matches = [
        pair for source, processes in programs.items() for pair in _match(workspace, source, processes)
    ]
    quiet = [(process, row) for process, row in matches if _state_by_age(row) != "working"]
    table = own_processes() if quiet else []
    busy = busy_groups({process.pid: _workers(workspace, table, process, row) for process, row in quiet})
    signals = {}
    for process, row in matches:
        state = "working" if process.pid in busy else _state_by_age(row)
        signal = signals[row.source, row.id] = LiveSignal(
            id=row.id, state=state, since=row.updated_at, pid=process.pid, certain=False, cwd=row.cwd
        )
        if reason := _recorded_prompt(workspace, row):
            signal.state, signal.reason = "waiting", reason
    return signals


def _recorded_prompt(workspace: Workspace, row: SessionRow) -> str | None:
    source = workspace.sources.owner(row.source, row.source_path)
    with ignoring(OSError, SourceError):  # the file may be gone, and a plugin may be at fault
        return source.waits_for(row.source_path) if source and row.source_path else None
    return None


def _state_by_age(row: SessionRow) -> LiveState:
    """A reply proves no end, since some agents record a tool call only once it is over. An error does."""
    age = time.time() - (row.updated_at or 0)
    if age <= WORKING_SECONDS and row.ending not in ("interrupted", "error", "limit"):
        return "working"
    return "idle" if age <= IDLE_SECONDS else "stale"


def _match(
    workspace: Workspace, source: str, processes: Sequence[Process]
) -> list[tuple[Process, SessionRow]]:
    """A process has the session that its arguments name, or else the newest unclaimed one of its folder."""
    matches: dict[int, tuple[Process, SessionRow]] = {}
    unnamed = []
    for process in processes:
        if row := _named_session(workspace, source, process):
            matches[row.pk] = process, row
        else:
            unnamed.append(process)
    for process in sorted(unnamed, key=lambda each: -each.pid):
        if folder := working_folder(process.pid):
            spellings = [
                cwd for cwd in running.local_folders(workspace.store, source) if _is_same(cwd, folder)
            ]
            numbers = running.newest_in_folders(workspace.store, source, spellings, len(processes))
            for row in sessions_by_pk(workspace.store, [pk for pk in numbers if pk not in matches][:1]):
                matches[row.pk] = process, row
    return list(matches.values())


def _named_session(workspace: Workspace, source: str, process: Process) -> SessionRow | None:
    for argument in process.argv[1:]:
        word = argument.rpartition("=")[2]
        if _SHORTEST_ID <= len(word) <= _LONGEST_ID and word.isascii():
            row = session_by_id(workspace.store, source, word)
            if row and not row.host:
                return row
    return None


def _is_same(recorded: str, actual: str) -> bool:
    """An agent may have recorded the folder's path through a link."""
    try:
        return recorded == actual or os.path.samefile(recorded, actual)
    except (OSError, ValueError):
        return False


def _workers(workspace: Workspace, table: Sequence[Process], process: Process, row: SessionRow) -> list[int]:
    """Between turns, a development server that the agent left running is not the agent at work."""
    programs = workspace.sources.source_class(row.source).programs
    below = descendants(table, process)
    counted = [each for each in below if row.ending == "open" or each.arguments(programs) is not None]
    return [process.pid, *(each.pid for each in counted)]

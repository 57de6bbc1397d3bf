"""The running sessions, with their open todos and where they get in each other's way."""

import time
from collections import Counter
from collections.abc import Collection, Mapping

from backtrail.base.clock import DAY
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.live.collisions import file_collisions, mark_name_collisions
from backtrail.core.live.signals import Identity, Survey, settle, survey
from backtrail.core.sessions.describe import describe, describe_unstored
from backtrail.core.sessions.lookup import is_excluded, shown_kinds
from backtrail.core.workspace import Workspace
from backtrail.model import LiveState, Session, SessionTodo, Status
from backtrail.sources.base import URGENCY, LiveSignal
from backtrail.store import checkpoints, rescrub, sessions
from backtrail.store.sessions import SessionRow

_WAIT_SECONDS = 1.0
_LINE_SECONDS = 0.2


def current_status(workspace: Workspace) -> Status:
    """Read what the running sessions have written, and nothing older, then describe them."""
    seen = survey(workspace)
    read_running(workspace, seen)
    return describe_status(workspace, settle(workspace, seen))


def read_running(
    workspace: Workspace, seen: Survey, also: Collection[Identity] = (), wait: float = _WAIT_SECONDS
) -> None:
    named = {*seen.reported, *also}
    wanted = [
        # The last day takes in their subagents.
        RefreshOptions(
            sources={source for source, _ in named} - seen.programs.keys(),
            since=time.time() - DAY,
            also=named,
            wait=wait,
        ),
        # Only a transcript says which folder its session is in.
        RefreshOptions(sources=seen.programs.keys(), also=named, wait=wait),
    ]
    reports = [workspace.refresh(options) for options in wanted if options.sources]
    workspace.complete = all(report.complete for report in reports)


def describe_status(workspace: Workspace, signals: Mapping[Identity, LiveSignal]) -> Status:
    shown = _shown(workspace, signals)
    rows = [row for row in shown.values() if row]
    found = describe(workspace, rows, signals)
    found += [describe_unstored(workspace, key[0], signals[key]) for key, row in shown.items() if not row]
    found.sort(key=_order)
    todos = [
        SessionTodo(session_id=row.id, source=row.source, text=todo.text, status=todo.status)
        for row in (shown.get((session.source, session.id)) for session in found)
        if row
        for todo in sessions.work_items(workspace.store, row.pk).todos
        if todo.is_open
    ]
    return Status(
        found, todos, file_collisions(workspace, rows) + mark_name_collisions(workspace, found, signals)
    )


def count_states(workspace: Workspace) -> Counter[LiveState]:
    """For a status line: it waits for no other refresh, and reads for a moment at most."""
    seen = survey(workspace)
    if seen.programs and not rescrub.is_outdated(workspace.store, workspace.clean):
        workspace.refresh(RefreshOptions(sources=seen.programs.keys(), budget=_LINE_SECONDS, wait=0))
    signals = settle(workspace, seen)
    return Counter(signals[identity].state for identity in _shown(workspace, signals))


def status_line(counts: Mapping[LiveState, int]) -> str:
    """Empty when nothing runs."""
    return ", ".join(f"{counts[state]} {state}" for state in URGENCY if counts.get(state))


def _shown(workspace: Workspace, signals: Mapping[Identity, LiveSignal]) -> dict[Identity, SessionRow | None]:
    forgotten = checkpoints.forgotten(workspace.store) if signals else set()
    shown = {}
    for identity, signal in signals.items():
        row = sessions.session_by_id(workspace.store, identity[0], workspace.clean.path(identity[1]))
        places = (row.cwd, row.repository) if row else (signal.cwd,)
        if identity in forgotten or is_excluded(workspace, *places):
            continue
        if row is None or not (row.host or _is_hidden(workspace, row, signal)):
            shown[identity] = row
    return shown


def _is_hidden(workspace: Workspace, row: SessionRow, signal: LiveSignal) -> bool:
    """An automated session is shown when it needs the user, whatever the settings say."""
    return row.kind not in shown_kinds(workspace.settings) and signal.state != "waiting"


def _order(session: Session) -> tuple[int, float, str]:
    assert session.live
    since = session.live.since.timestamp() if session.live.since else time.time()
    return URGENCY[session.live.state], since if session.live.state == "waiting" else -since, session.id

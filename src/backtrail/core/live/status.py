"""The running sessions, with their open todos and where they get in each other's way."""

import time
from collections import Counter
from collections.abc import Collection, Mapping

from backtrail.base.clock import DAY
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.live.collisions import file_collisions, mark_name_collisions
from backtrail.core.live.deaths import recent_deaths
from backtrail.core.live.limits import current_limits
from backtrail.core.live.machines import with_other_machines
from backtrail.core.live.queue import who_needs_me
from backtrail.core.live.signals import Identity, Survey, settle, survey
from backtrail.core.remotes.listing import load_remotes
from backtrail.core.sessions.describe import describe, describe_unstored
from backtrail.core.sessions.lookup import is_excluded, shown_kinds
from backtrail.core.workspace import Workspace
from backtrail.model import LiveState, NeedKind, Session, SessionTodo, Status
from backtrail.sources.base import URGENCY, LiveSignal
from backtrail.store import checkpoints, rescrub, sessions
from backtrail.store.sessions import SessionRow

_WAIT_SECONDS = 1.0
_LINE_SECONDS = 0.2

# The word for a session in the queue takes the place of the word for its state.
NEED_WORDS: dict[NeedKind, str] = {
    "approval": "waiting",
    "answer": "waiting",
    "limit": "at limit",
    "restart": "died",
    "review": "to review",
}


def current_status(workspace: Workspace) -> Status:
    """Read what the running sessions have written, and nothing older, then describe them."""
    await_remotes = None
    if load_remotes(workspace.paths):
        from backtrail.core.remotes.looking import start_looking

        await_remotes = start_looking(workspace)
    seen = survey(workspace)
    read_running(workspace, seen)
    if await_remotes:
        await_remotes()
    return _everywhere(workspace, seen)


def stored_status(workspace: Workspace) -> Status:
    """For a caller that has just refreshed the store, or that leaves that to another."""
    return _everywhere(workspace, survey(workspace))


def quick_status(workspace: Workspace) -> Status:
    """For a status line: it waits for no other refresh, and reads for a moment at most."""
    seen = survey(workspace)
    if any(seen) and not rescrub.is_outdated(workspace.store, workspace.clean):
        read_running(workspace, seen, wait=0, budget=_LINE_SECONDS)
    return _everywhere(workspace, seen)


def read_running(
    workspace: Workspace,
    seen: Survey,
    also: Collection[Identity] = (),
    wait: float = _WAIT_SECONDS,
    budget: float | None = None,
) -> None:
    named = {*seen.reported, *also}
    wanted = [
        # The last day takes in their subagents.
        RefreshOptions(
            sources={source for source, _ in (*named, *seen.leftovers)} - seen.programs.keys(),
            since=time.time() - DAY,
            also=named,
            wait=wait,
            budget=budget,
        ),
        # Only a transcript says which folder its session is in.
        RefreshOptions(sources=seen.programs.keys(), also=named, wait=wait, budget=budget),
    ]
    reports = [workspace.refresh(options) for options in wanted if options.sources]
    workspace.complete = all(report.complete for report in reports)


def describe_status(
    workspace: Workspace,
    signals: Mapping[Identity, LiveSignal],
    leftovers: Mapping[Identity, LiveSignal] | None = None,
) -> Status:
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
    collisions = file_collisions(workspace, rows) + mark_name_collisions(workspace, found, signals)
    deaths = [
        (row, death)
        for row, death in recent_deaths(workspace, signals.keys(), leftovers or {})
        if row.kind in shown_kinds(workspace.settings) and not is_excluded(workspace, row.cwd, row.repository)
    ]
    running = [(shown.get((session.source, session.id)), session) for session in found]
    return Status(
        found, todos, collisions, who_needs_me(workspace, running, deaths), current_limits(workspace)
    )


def count_states(status: Status) -> Counter[LiveState]:
    return Counter(session.live.state for session in status.sessions if session.live)


def status_line(status: Status) -> str:
    """The counts, and then the machines that they leave out: "2 waiting, devbox unknown"."""
    # A root with a host can never be seen, which is not worth saying on every line.
    silent = [machine.name for machine in status.unknown if machine.seen_at or machine.problem]
    which = f"{len(silent)} machines" if len(silent) > 1 else "".join(silent)
    return ", ".join(filter(None, (counts_line(status), which and f"{which} unknown")))


def counts_line(status: Status) -> str:
    """Such as "2 waiting, 1 died, 3 working". Each session counts once. Empty when there are none."""
    queued = {need.full_id for need in status.queue}
    words = [NEED_WORDS[need.need] for need in status.queue]
    others = [each.live.state for each in status.sessions if each.live and each.full_id not in queued]
    words += sorted(others, key=URGENCY.__getitem__)
    return ", ".join(f"{number} {word}" for word, number in Counter(words).items())


def _everywhere(workspace: Workspace, seen: Survey) -> Status:
    return with_other_machines(workspace, describe_status(workspace, settle(workspace, seen), seen.leftovers))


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

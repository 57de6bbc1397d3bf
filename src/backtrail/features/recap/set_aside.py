"""`done` and `snooze`: keeping a session or project off the recap and the queue until it has new activity."""

import time
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct, field

from backtrail.base.clock import to_datetime
from backtrail.base.text.prose import clip, count
from backtrail.core.live.queue import is_blocked
from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.filters import NO_FILTERS, Filters
from backtrail.core.sessions.lookup import check_page, find_project, find_session, visible_sessions
from backtrail.core.sessions.shelf import BROUGHT_BACK, Hold, Reason, done_as_of, mark_target
from backtrail.core.sessions.shelf import Shelf as Shelf
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError, NotFound
from backtrail.model import Session
from backtrail.store import marks
from backtrail.store.marks import MarkScope, SetAside
from backtrail.store.sessions import SessionRow, every_session


class SetAsideResult(Struct):
    """`changed` is False when there was nothing to undo. `message` says what happened.

    `waiting` has the ids of the sessions that stay in view because they have a prompt on screen.
    """

    scope: MarkScope
    target: str
    name: str
    set_aside: bool
    until: datetime | None
    changed: bool
    waiting: list[str] = field(default_factory=list)
    message: str = ""


class Mark(Struct):
    """One `done` or `snooze`, with the full ids of the sessions that it holds back."""

    scope: MarkScope
    target: str
    name: str
    reason: Reason
    until: datetime | None
    marked_at: datetime | None
    session_ids: list[str]


class SetAsideList(Struct):
    """One page of the sessions that are held back, and all the marks that hold any, the latest first."""

    sessions: list[Session]
    total: int
    marks: list[Mark]


def set_aside(
    workspace: Workspace,
    typed: str,
    scope: MarkScope,
    *,
    until: float | None = None,
    undo: bool = False,
) -> SetAsideResult:
    """`typed` is a session's id. For a project it may also be its name or path.

    With `undo`, an `until` says that a snooze is meant, so that a done mark under it stays.
    """
    if until is not None and until <= time.time() and not undo:
        raise InputError("--until is in the past. Give a later date, or a span such as 3d.")
    workspace.ensure_fresh()
    rows = [find_session(workspace, typed)] if scope == "session" else _project_sessions(workspace, typed)
    if undo:
        return _lift(workspace, scope, rows, keep_done=until is not None)
    return _mark(workspace, scope, rows, until)


def restore(workspace: Workspace, scope: MarkScope, target: str) -> SetAsideResult:
    """Lift one `Mark`. A done mark under a snooze stays."""
    rows = [row for row in every_session(workspace.store) if mark_target(scope, row) == target]
    if not rows:
        raise NotFound(f"No {scope} is called {clip(target, 80)!r}. `backtrail list --set-aside` shows them.")
    return _lift(workspace, scope, rows, keep_done=True)


def list_set_aside(
    workspace: Workspace, filters: Filters = NO_FILTERS, *, limit: int | None = None, offset: int = 0
) -> SetAsideList:
    check_page(limit, offset)
    workspace.ensure_fresh()
    shelf = Shelf(workspace)
    held: dict[Hold, list[SessionRow]] = {}
    for row in visible_sessions(workspace, filters):
        if hold := shelf.hold_on(row):
            held.setdefault(hold, []).append(row)
    groups = sorted(held.items(), key=lambda group: -(group[0].marked_at or 0))
    every = [row for _, rows in groups for row in rows]
    found = [
        Mark(
            hold.scope,
            hold.target,
            _name(hold.scope, rows[0]),
            hold.reason,
            to_datetime(hold.until),
            to_datetime(hold.marked_at),
            [mark_target("session", row) for row in rows],
        )
        for hold, rows in groups
    ]
    page = describe(workspace, every[offset:][:limit], live_signals(workspace))
    return SetAsideList(page, len(every), found)


def _mark(
    workspace: Workspace, scope: MarkScope, rows: Sequence[SessionRow], until: float | None
) -> SetAsideResult:
    store, newest = workspace.store, max(row.updated_at or 0 for row in rows)
    with store.transaction():
        before = marks.set_aside_marks(store)
        for target in {mark_target(scope, row) for row in rows}:
            covered = before.get((scope, target))
            done = done_as_of(covered) if covered and until else None
            marks.set_aside(store, scope, target, SetAside(newest, until, done, time.time()))
        # Marking a project done again takes in the sessions that were brought back from it.
        for row in rows if scope == "project" and until is None else ():
            own = before.get(("session", mark_target("session", row)))
            if own and own.as_of == BROUGHT_BACK:
                marks.set_aside(store, "session", mark_target("session", row), None)
    signals = live_signals(workspace)
    running = describe(workspace, [row for row in rows if (row.source, row.id) in signals], signals)
    waiting = [session.id for session in running if is_blocked(session)]
    name, wakes = _name(scope, rows[0]), to_datetime(until)
    message = _marked_message(scope, name, wakes, len(waiting))
    return SetAsideResult(scope, mark_target(scope, rows[0]), name, True, wakes, True, waiting, message)


def _lift(
    workspace: Workspace, scope: MarkScope, rows: Sequence[SessionRow], *, keep_done: bool
) -> SetAsideResult:
    store, changed, lifted_snooze = workspace.store, False, False
    with store.transaction():
        shelf = Shelf(workspace)
        snoozed = {hold.target for row in rows if (hold := shelf.hold_on(row)) and hold.reason == "snoozed"}
        for target in {mark_target(scope, row) for row in rows}:
            mark = shelf.marks.get((scope, target))
            if mark and mark.as_of != BROUGHT_BACK:
                lifted_snooze = keep_done and target in snoozed
                done = mark.done_as_of if lifted_snooze else None
                changed = marks.set_aside(
                    store, scope, target, None if done is None else SetAside(done, None)
                )
        if scope == "session" and not lifted_snooze and Shelf(workspace).holds(rows[0]):
            exemption = SetAside(BROUGHT_BACK, None, marked_at=time.time())
            marks.set_aside(store, scope, mark_target(scope, rows[0]), exemption)
            changed = True
    shelf, name = Shelf(workspace), _name(scope, rows[0])
    held = [hold for row in rows if (hold := shelf.hold_on(row)) and scope in ("session", hold.scope)]
    if not changed:
        message = f"“{name}” was not set aside."
    elif not held:
        message = f"“{name}” is back on the recap."
    elif held[0].scope != scope:
        message = f"“{name}” is no longer snoozed, but its project is still {held[0].reason}."
    else:
        message = f"“{name}” is no longer snoozed. What was marked done stays done."
    return SetAsideResult(scope, mark_target(scope, rows[0]), name, bool(held), None, changed, [], message)


def _marked_message(scope: MarkScope, name: str, until: datetime | None, waiting: int) -> str:
    when = f"{until.astimezone():%a %d %b %H:%M} or until " if until else ""
    if waiting and scope == "session":
        return f"“{name}” is waiting on you, so it stays on the recap. Answer or close it in its agent."
    message = f"“{name}” is off the recap until {when}it has new activity"
    if waiting:
        return f"{message}, except for {count(waiting, 'session')} waiting on you."
    return f"{message} or waits on you."


def _name(scope: MarkScope, row: SessionRow) -> str:
    return row.title if scope == "session" else row.project or "No project"


def _project_sessions(workspace: Workspace, typed: str) -> list[SessionRow]:
    """By the project's name or path, or by the id of one of its sessions."""
    try:
        return find_project(workspace, typed)
    except NotFound as no_project:
        try:
            row = find_session(workspace, typed)
        except NotFound:
            raise no_project from None
    return find_project(workspace, row.project_path) if row.project_path else [row]

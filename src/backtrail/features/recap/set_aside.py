"""`done` and `snooze`: keeping a session or project off the recap until it has new activity."""

import time
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from backtrail.base.clock import to_datetime
from backtrail.core.sessions.lookup import find_project, find_session
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError, NotFound
from backtrail.store import marks
from backtrail.store.marks import MarkScope, SetAside
from backtrail.store.sessions import SessionRow


class SetAsideResult(Struct):
    """`changed` is False when there was nothing to undo."""

    scope: MarkScope
    target: str
    name: str
    set_aside: bool
    until: datetime | None
    changed: bool


def set_aside(
    workspace: Workspace,
    typed: str,
    scope: MarkScope,
    *,
    until: float | None = None,
    undo: bool = False,
) -> SetAsideResult:
    """`typed` is a session's id. For a project it may also be its name or path."""
    if until is not None and until <= time.time() and not undo:
        raise InputError("--until is in the past. Give a later date, or a span such as 3d.")
    workspace.ensure_fresh()
    rows = [find_session(workspace, typed)] if scope == "session" else _project_sessions(workspace, typed)
    newest = max(row.updated_at or 0 for row in rows)
    had = False
    for target in {_target(scope, row) for row in rows}:
        had |= marks.set_aside(workspace.store, scope, target, None if undo else SetAside(newest, until))
    name = rows[0].title if scope == "session" else rows[0].project or "No project"
    return SetAsideResult(
        scope, _target(scope, rows[0]), name, not undo, None if undo else to_datetime(until), had or not undo
    )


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


class Shelf:
    """The marks as they apply now."""

    def __init__(self, workspace: Workspace, rows: Sequence[SessionRow]) -> None:
        self._marks, self._now = marks.set_aside_marks(workspace.store), time.time()
        self._project_activity: dict[str, float] = {}
        for row in rows if self._marks else ():
            self._project_activity.setdefault(_target("project", row), row.updated_at or 0)

    def holds(self, row: SessionRow) -> bool:
        """New activity wakes all of a snoozed project, but what was done stays done."""
        for scope, mark in self._marks_of(row):
            is_snoozed_project = scope == "project" and mark.until is not None
            activity = (
                self._project_activity[_target(scope, row)] if is_snoozed_project else row.updated_at or 0
            )
            if activity <= mark.as_of and (mark.until is None or mark.until > self._now):
                return True
        return False

    def woke_since(self, row: SessionRow, cutoff: float) -> bool:
        """A snooze that outlasts the recap's window must still bring back what it hid."""
        return any(
            mark.until
            and cutoff <= mark.until <= self._now
            and (row.updated_at or 0) >= mark.as_of - (self._now - cutoff)
            for _, mark in self._marks_of(row)
        )

    def _marks_of(self, row: SessionRow) -> list[tuple[MarkScope, SetAside]]:
        scopes: tuple[MarkScope, ...] = ("session", "project") if self._marks else ()
        return [(scope, mark) for scope in scopes if (mark := self._marks.get((scope, _target(scope, row))))]


def _target(scope: MarkScope, row: SessionRow) -> str:
    if scope == "session":
        return f"{row.source}:{row.id}"
    return f"{row.host}:{row.project_path or ''}" if row.host else row.project_path or ""

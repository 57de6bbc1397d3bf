"""Which sessions `done` and `snooze` hold back now."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from backtrail.core.sessions.lookup import visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.store import marks
from backtrail.store.marks import MarkScope, SetAside
from backtrail.store.sessions import SessionRow

Reason = Literal["done", "snoozed"]

# As a session's done mark, this time holds nothing back, and exempts it from its project's mark.
BROUGHT_BACK = -1.0


class Hold(NamedTuple):
    """Why a session is off the recap."""

    scope: MarkScope
    target: str
    reason: Reason
    until: float | None
    marked_at: float | None


class Shelf:
    """The marks as they apply now. `rows` are the visible sessions, newest first, if they are at hand."""

    def __init__(self, workspace: Workspace, rows: Sequence[SessionRow] | None = None) -> None:
        self._workspace, self._rows = workspace, rows
        self.marks, self._now = marks.set_aside_marks(workspace.store), time.time()

    def holds(self, row: SessionRow) -> bool:
        return bool(self.marks and self.hold_on(row))

    def hold_on(self, row: SessionRow) -> Hold | None:
        """The session's own mark comes before its project's."""
        own = self.marks.get(("session", mark_target("session", row)))
        if own and (hold := self._hold("session", row, own)):
            return hold
        mark = self.marks.get(("project", mark_target("project", row)))
        hold = self._hold("project", row, mark) if mark else None
        if hold and own and done_as_of(own) == BROUGHT_BACK:
            is_snoozed_since = hold.reason == "snoozed" and (hold.marked_at or 0) > (own.marked_at or 0)
            return hold if is_snoozed_since else None
        return hold

    def woke_since(self, row: SessionRow, cutoff: float) -> bool:
        """A snooze that outlasts the recap's window must still bring back what it hid."""
        scopes: tuple[MarkScope, ...] = ("session", "project") if self.marks else ()
        return any(
            (mark := self.marks.get((scope, mark_target(scope, row))))
            and mark.until
            and cutoff <= mark.until <= self._now
            and (row.updated_at or 0) >= mark.as_of - (self._now - cutoff)
            for scope in scopes
        )

    def _hold(self, scope: MarkScope, row: SessionRow, mark: SetAside) -> Hold | None:
        """New activity wakes all of a snoozed project, but what was done stays done."""
        target, activity = mark_target(scope, row), row.updated_at or 0
        if mark.until is not None and mark.until > self._now:
            latest = self._project_activity.get(target, 0) if scope == "project" else 0
            if max(activity, latest) <= mark.as_of:
                return Hold(scope, target, "snoozed", mark.until, mark.marked_at)
        if (done := done_as_of(mark)) is not None and activity <= done:
            return Hold(scope, target, "done", None, mark.marked_at if mark.until is None else None)
        return None

    @cached_property
    def _project_activity(self) -> dict[str, float]:
        rows = visible_sessions(self._workspace) if self._rows is None else self._rows
        return {mark_target("project", row): row.updated_at or 0 for row in reversed(rows)}


def done_as_of(mark: SetAside) -> float | None:
    return mark.as_of if mark.until is None else mark.done_as_of


def mark_target(scope: MarkScope, row: SessionRow) -> str:
    if scope == "session":
        return f"{row.source}:{row.id}"
    return f"{row.project_host}:{row.project_path or ''}" if row.project_host else row.project_path or ""

"""Which sessions `done` and `snooze` hold back now."""

import time
from collections.abc import Sequence
from functools import cached_property

from backtrail.core.sessions.lookup import visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.store import marks
from backtrail.store.marks import MarkScope, SetAside
from backtrail.store.sessions import SessionRow


class Shelf:
    """The marks as they apply now. `rows` are the visible sessions, newest first, if they are at hand."""

    def __init__(self, workspace: Workspace, rows: Sequence[SessionRow] | None = None) -> None:
        self._workspace, self._rows = workspace, rows
        self._marks, self._now = marks.set_aside_marks(workspace.store), time.time()

    @cached_property
    def _project_activity(self) -> dict[str, float]:
        rows = visible_sessions(self._workspace) if self._rows is None else self._rows
        return {mark_target("project", row): row.updated_at or 0 for row in reversed(rows)}

    def holds(self, row: SessionRow) -> bool:
        """New activity wakes all of a snoozed project, but what was done stays done."""
        for scope, mark in self._marks_of(row):
            is_snoozed_project = scope == "project" and mark.until is not None
            activity = max(
                row.updated_at or 0,
                self._project_activity.get(mark_target(scope, row), 0) if is_snoozed_project else 0,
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
        return [
            (scope, mark) for scope in scopes if (mark := self._marks.get((scope, mark_target(scope, row))))
        ]


def mark_target(scope: MarkScope, row: SessionRow) -> str:
    if scope == "session":
        return f"{row.source}:{row.id}"
    return f"{row.host}:{row.project_path or ''}" if row.host else row.project_path or ""

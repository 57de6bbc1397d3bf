"""`done` and `snooze`: keeping a session or project off the recap until it has new activity."""

import time
from datetime import datetime

from msgspec import Struct

from backtrail.base.clock import to_datetime
from backtrail.core.sessions.lookup import find_project, find_session
from backtrail.core.sessions.shelf import Shelf as Shelf
from backtrail.core.sessions.shelf import mark_target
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
    for target in {mark_target(scope, row) for row in rows}:
        had |= marks.set_aside(workspace.store, scope, target, None if undo else SetAside(newest, until))
    name = rows[0].title if scope == "session" else rows[0].project or "No project"
    return SetAsideResult(
        scope,
        mark_target(scope, rows[0]),
        name,
        not undo,
        None if undo else to_datetime(until),
        had or not undo,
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

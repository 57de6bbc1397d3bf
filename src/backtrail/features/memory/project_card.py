"""The recap's card for one project, however long ago it was last worked on."""

import os
import time
from collections.abc import Collection

from backtrail.base.clock import DAY
from backtrail.base.git.status import read_statuses
from backtrail.core.live.signals import live_signals
from backtrail.core.notes.projects import project_folder
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.lookup import in_project, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import Ambiguous
from backtrail.features.recap.cards import Project
from backtrail.features.recap.evidence import Evidence
from backtrail.features.recap.shapes import Card
from backtrail.model import Session
from backtrail.store.sessions import SessionRow


def project_card(workspace: Workspace, project: str, without: Collection[int] = ()) -> Card | None:
    """`project` is a name or any folder in it. The card covers the `days` up to its last activity.

    `without` are the pks of sessions to leave out.
    """
    workspace.ensure_fresh()
    stored = [row for row in visible_sessions(workspace) if row.pk not in without]
    rows = in_project(workspace, stored, project)
    if not rows and (project == "." or os.path.isabs(project)) and os.path.isdir(project):
        rows = in_project(workspace, stored, project_folder(os.path.abspath(project), workspace.paths.home))
    if not rows:
        return None
    if len(paths := sorted({row.project_path or "" for row in rows})) > 1:
        raise Ambiguous(f"Several projects are called {project!r}: {', '.join(paths[:5])}. Give the path.")
    cutoff = (rows[0].updated_at or time.time()) - workspace.settings.days * DAY
    rows = [rows[0], *(row for row in rows[1:] if (row.updated_at or 0) >= cutoff)]
    sessions = describe(workspace, rows, live_signals(workspace))
    whole = Project([Evidence(workspace, row, session) for row, session in zip(rows, sessions, strict=True)])
    return whole.card("project", read_statuses(whole.trees), workspace.clean)


def recent_projects(workspace: Workspace) -> list[Session]:
    """Each project's latest session, newest first."""
    workspace.ensure_fresh()
    latest: dict[str, SessionRow] = {}
    for row in visible_sessions(workspace):
        if row.project_path:
            latest.setdefault(row.project_path, row)
    return describe(workspace, list(latest.values()), {})

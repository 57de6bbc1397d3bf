"""Running sessions that share a name or a file."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence

from backtrail.core.live.signals import Identity
from backtrail.core.workspace import Workspace
from backtrail.model import Collision, Session
from backtrail.sources.base import LiveSignal
from backtrail.store import sessions, turns
from backtrail.store.sessions import SessionRow


def file_collisions(workspace: Workspace, rows: Sequence[SessionRow]) -> list[Collision]:
    """Paths are absolute, so the same file in two worktrees is two files."""
    store = workspace.store
    parents = [row for row in rows if row.kind != "subagent"]
    editors: dict[str, list[SessionRow]] = {}
    for row in parents if len(parents) > 1 else ():
        edited = {
            path
            for each in (row, *sessions.children(store, row))
            for path in turns.files_edited(store, each.pk)
        }
        for path in {os.path.realpath(path) for path in edited if os.path.isabs(path)}:
            editors.setdefault(path, []).append(row)
    return [
        Collision(
            kind="file",
            session_ids=[row.id for row in sharing],
            path=workspace.clean.path(path),
            worktree=sharing[0].worktree or sharing[0].cwd,
        )
        for path, sharing in sorted(editors.items())
        if len(sharing) > 1
    ]


def mark_name_collisions(
    workspace: Workspace, running: Sequence[Session], signals: Mapping[Identity, LiveSignal]
) -> list[Collision]:
    """Badge sessions that look alike here or in their agent, and return the agents' own clashes."""
    by_name: dict[str, list[Session]] = {}
    for session in running:
        if (signal := signals.get((session.source, session.id))) and signal.name:
            by_name.setdefault(signal.name, []).append(session)
    clashes = {name: sharing for name, sharing in by_name.items() if len(sharing) > 1}
    clashing = {session.full_id for sharing in clashes.values() for session in sharing}
    titles = Counter(session.title.casefold() for session in running)
    for session in running:
        if session.live:
            session.live.name_collides = session.full_id in clashing or titles[session.title.casefold()] > 1
    return [
        Collision(kind="name", session_ids=[session.id for session in sharing], name=workspace.clean(name))
        for name, sharing in clashes.items()
    ]

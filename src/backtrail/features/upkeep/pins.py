"""Pinned sessions, which `prune` never drops."""

from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.lookup import find_session, is_excluded
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.model import Session, SessionList
from backtrail.store import marks
from backtrail.store.sessions import SessionRow, every_session, sessions_by_pk

MAX_NOTE_CHARACTERS = 2000


def pin(workspace: Workspace, session_id: str, note: str | None = None) -> Session:
    """Pinning again without a note keeps the old one; an empty note removes it."""
    if note and len(note) > MAX_NOTE_CHARACTERS:
        raise InputError(
            f"The note has {len(note)} characters, and a pin takes {MAX_NOTE_CHARACTERS}. "
            "Shorten it, or save it with `backtrail note create`."
        )
    workspace.ensure_fresh()
    with workspace.store.transaction():
        row = find_session(workspace, session_id)
        marks.pin(workspace.store, row.pk, note and workspace.clean(note).strip())
        rows = sessions_by_pk(workspace.store, [row.pk])
    return _described(workspace, rows)[0]


def unpin(workspace: Workspace, session_id: str) -> Session:
    """A session that is not pinned stays as it is."""
    workspace.ensure_fresh()
    with workspace.store.transaction():
        row = find_session(workspace, session_id)
        marks.unpin(workspace.store, row.pk)
        rows = sessions_by_pk(workspace.store, [row.pk])
    return _described(workspace, rows)[0]


def is_pinned(workspace: Workspace, session_id: str) -> bool:
    workspace.ensure_fresh()
    return find_session(workspace, session_id).pinned_at is not None


def pinned_sessions(workspace: Workspace) -> SessionList:
    """The last pinned comes first. Archived and automated sessions count, since someone chose them."""
    workspace.ensure_fresh()
    rows = [
        row
        for row in every_session(workspace.store)
        if row.pinned_at is not None and not is_excluded(workspace, row.cwd, row.repository)
    ]
    rows.sort(key=lambda row: row.pinned_at or 0, reverse=True)
    return SessionList(_described(workspace, rows), len(rows))


def _described(workspace: Workspace, rows: list[SessionRow]) -> list[Session]:
    return describe(workspace, rows, live_signals(workspace))

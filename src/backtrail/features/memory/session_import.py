"""Keeping a stored session as a raw import, so that nobody has to paste it."""

from backtrail.core.notes.raw import ImportedConversation, import_conversation
from backtrail.core.sessions.describe import describe_fully
from backtrail.core.sessions.lookup import find_session
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.model import SessionDetail, Turn


def import_session(
    workspace: Workspace, session_id: str, *, original_date: str | None = None, title: str | None = None
) -> ImportedConversation:
    """The conversation as the store has it: scrubbed, with its tool calls but not their output."""
    workspace.ensure_fresh()
    session = describe_fully(workspace, find_session(workspace, session_id), {})
    if not session.turns:
        raise InputError(f"Session {session.short_id} has no messages yet, so there is nothing to import.")
    began = f"{session.created_at.astimezone():%Y-%m-%d}" if session.created_at else None
    imported = import_conversation(
        workspace, _as_text(session), original_date=original_date or began, title=title or session.title
    )
    how_to_read = f"Read the session with read_session or `backtrail show {session.full_id}`."
    imported.next_action = f"{how_to_read} {imported.next_action}"
    return imported


def turn_heading(turn: Turn) -> str:
    speaker = (turn.tool or "tool") if turn.role == "tool" else turn.role
    details = (
        turn.at and f"{turn.at.astimezone():%Y-%m-%d %H:%M}",
        "refused by the user" if turn.refused else turn.status == "failed" and "failed",
        turn.superseded and "superseded",
    )
    return f"[{', '.join([f'turn {turn.number}', speaker, *(each for each in details if each)])}]"


def _as_text(session: SessionDetail) -> str:
    facts = {"Title": session.title, "Session": session.full_id, "Folder": session.cwd}
    header = "\n".join(f"{name}: {value}" for name, value in facts.items() if value)
    return "\n\n".join([header, *(f"{turn_heading(turn)}\n{turn.text}" for turn in session.turns)]) + "\n"

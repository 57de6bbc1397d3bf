"""What the keys do to a session. The modules behind them load on first use, after the list is drawn."""

from typing import TYPE_CHECKING

from backtrail.core.workspace import Workspace
from backtrail.features.resume.entries import Entry, read_latest

if TYPE_CHECKING:
    from backtrail.features.resume.handoff import Handoff
    from backtrail.features.resume.open import Opened
    from backtrail.features.resume.resume import ResumePlan


def plan(workspace: Workspace, entry: Entry, folder: str | None) -> "ResumePlan":
    from backtrail.features.resume.resume import plan_resume

    read_latest(workspace, entry, patient=False)
    return plan_resume(workspace, entry.full_id, folder=folder)


def go_to(workspace: Workspace, entry: Entry) -> "Opened":
    from backtrail.features.resume.open import open_session

    return open_session(workspace, entry.full_id, can_attach=True)


def hand_off(workspace: Workspace, entry: Entry, to: str | None, folder: str | None = None) -> "Handoff":
    from backtrail.features.resume.handoff import write_handoff

    read_latest(workspace, entry, patient=True)
    return write_handoff(workspace, entry.full_id, to=to, folder=folder)


def toggle_pin(workspace: Workspace, entry: Entry) -> str:
    from backtrail.core.sessions.lookup import find_session
    from backtrail.features.upkeep.pins import pin, unpin

    # The entry may be older than the last press of the key.
    row = find_session(workspace, entry.full_id)
    if row.pinned_at is None:
        pin(workspace, entry.full_id)
        return "Pinned."
    unpin(workspace, entry.full_id)
    return f"Unpinned. Its note was: {row.note}" if row.note else "Unpinned."


def copy(workspace: Workspace, text: str, what: str) -> str:
    from backtrail.features.resume.clipboard import copy_text

    route = copy_text(text, workspace.env)
    return f"Asked the terminal to copy {what}" if route == "terminal" else f"Copied {what}"

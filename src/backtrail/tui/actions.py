"""What the keys do to a session. The modules behind them load on first use, after the list is drawn."""

from typing import TYPE_CHECKING, NamedTuple

from backtrail.core.workspace import Workspace
from backtrail.features.resume.entries import Entry, read_latest

if TYPE_CHECKING:
    from backtrail.features.resume.handoff import Handoff
    from backtrail.features.resume.open import Opened
    from backtrail.features.resume.resume import ResumePlan


class Successor(NamedTuple):
    """An agent that can be started with a brief."""

    source: str
    label: str
    is_installed: bool


def plan(workspace: Workspace, entry: Entry) -> "ResumePlan":
    from backtrail.features.resume.resume import plan_resume

    read_latest(workspace, entry, patient=False)
    return plan_resume(workspace, entry.full_id)


def go_to(workspace: Workspace, entry: Entry) -> "Opened":
    from backtrail.features.resume.open import open_session

    return open_session(workspace, entry.full_id, can_attach=True)


def hand_off(workspace: Workspace, entry: Entry, to: str | None) -> "Handoff":
    from backtrail.features.resume.handoff import write_handoff

    read_latest(workspace, entry, patient=True)
    return write_handoff(workspace, entry.full_id, to=to)


def successors(workspace: Workspace, entry: Entry) -> list[Successor]:
    """The installed ones first, and among those the session's own agent last."""
    from backtrail.features.resume.programs import missing_program

    found = []
    for name in workspace.sources.usable:
        source = workspace.sources.owner(name, None)
        if source and (argv := source.start_argv("")):
            # What another machine has installed cannot be seen from here.
            is_installed = bool(entry.row.host) or not missing_program(argv, workspace.env)
            found.append(Successor(name, source.label, is_installed))
    return sorted(found, key=lambda each: (not each.is_installed, each.source == entry.row.source))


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

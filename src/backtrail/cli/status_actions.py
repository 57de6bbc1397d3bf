"""What the keys of `status --watch` do to a session. Each returns the message to show."""

from backtrail.cli.changes import change_lines
from backtrail.cli.screen import Screen
from backtrail.core.live.queue import note_carried_on
from backtrail.core.workspace import Workspace
from backtrail.features.changes.diff import diff
from backtrail.features.recap.set_aside import set_aside
from backtrail.features.resume.clipboard import copy_text
from backtrail.features.resume.handoff import write_handoff
from backtrail.features.resume.open import open_session
from backtrail.features.resume.programs import run_in_terminal
from backtrail.features.resume.resume import plan_resume
from backtrail.features.resume.tmux import open_window
from backtrail.model import Launch, Session


def go_to(workspace: Workspace, screen: Screen, full_id: str | None) -> str:
    """Without an id, to the next in the queue."""
    opened = open_session(workspace, full_id, can_attach=True)
    if not opened.attach:
        return opened.message
    if opened.via != "tmux":
        return _start(workspace, screen, opened.attach)
    with screen.lent():
        run_in_terminal(opened.attach, opened.environment(workspace.env))
    return ""


def resume(workspace: Workspace, screen: Screen, full_id: str) -> str:
    plan = plan_resume(workspace, full_id)
    if plan.running:
        return "It is still running. Enter goes to it."
    return _carry_on(workspace, screen, plan.session, plan.checked(), plan.moved)


def hand_off(workspace: Workspace, screen: Screen, full_id: str, to: str | None) -> str:
    """Without `to`, the brief is copied."""
    handoff = write_handoff(workspace, full_id, to=to)
    if to:
        return _carry_on(workspace, screen, handoff.session, handoff.checked(), handoff.moved)
    route = copy_text(handoff.brief, workspace.env)
    return "Asked the terminal to copy the brief." if route == "terminal" else "Copied the brief."


def diff_lines(workspace: Workspace, full_id: str) -> list[str]:
    lines = change_lines(diff(workspace, full_id), stat=False, narrowed=False)
    return "\n".join(lines).expandtabs(4).split("\n")


def mark_done(workspace: Workspace, full_id: str, *, undo: bool = False) -> str:
    return set_aside(workspace, full_id, "session", undo=undo).message


def _carry_on(
    workspace: Workspace, screen: Screen, session: Session, launch: Launch, moved: str | None
) -> str:
    started = _start(workspace, screen, launch)
    note_carried_on(workspace, session)
    return " ".join(filter(None, (started, moved)))


def _start(workspace: Workspace, screen: Screen, launch: Launch) -> str:
    """In a window of its own where that can be, so that the watch goes on."""
    if open_window(launch, workspace.env):
        return "Started in a new tmux window."
    with screen.lent():
        code = run_in_terminal(launch, workspace.env)
    return f"{launch.argv[0]} ended with exit code {code}." if code else ""

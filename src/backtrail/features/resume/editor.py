"""Showing a session in its editor, by a link or a command."""

import os
import shlex
import sys
import time

from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.features.resume.programs import find_program, start_detached
from backtrail.model import Session

_FOCUS_SECONDS = 1


def open_editor(workspace: Workspace, session: Session, prompt: str | None) -> str:
    """Returns what to tell the user."""
    source = workspace.sources.owner(session.source, session.source_path, session.host)
    target = source.open_target(session, prompt) if source else None
    instead = (
        f"`backtrail resume {session.short_id}` continues it in this terminal."
        if session.resumable
        else f"`backtrail show {session.short_id}` prints it."
    )
    if not target:
        where = (
            f"is on {session.host}"
            if session.host
            else "has no terminal"
            if session.live
            else "is not running"
        )
        raise BacktrailError(f"Session {session.short_id} {where}, and no editor can show it. {instead}")
    if isinstance(target, str):
        argv = [*_link_opener(workspace), target]
        caveat = _raise_vs_code(workspace, session, instead) if target.startswith("vscode:") else None
        message = f"Opened {target}" + (f"\n{caveat}" if caveat else "")
    else:
        argv = target
        place = session.cwd or "its workspace"
        message = f"Opened {session.agent} on {place}. The chat is called “{session.title}”."
    if not find_program(argv[0], workspace.env):
        raise BacktrailError(
            f"The program `{argv[0]}` is not on PATH, so this cannot run: {shlex.join(argv)}. {instead}"
        )
    if not start_detached(argv, workspace.env):
        raise BacktrailError(f"{shlex.join(argv)} failed. Check that the editor is installed. {instead}")
    return message


def _raise_vs_code(workspace: Workspace, session: Session, instead: str) -> str | None:
    """A link goes to the window that has the focus, and in another folder's it starts a new conversation.

    So bring up the session's folder first, or else return a caveat.
    """
    if not session.cwd:
        return None
    if not os.path.isdir(session.cwd):
        raise BacktrailError(
            f"{session.cwd} no longer exists, so VS Code would start a new conversation. {instead}"
        )
    code = find_program("code", workspace.env)
    if code and start_detached([code, session.cwd], workspace.env):
        time.sleep(_FOCUS_SECONDS)  # `code` returns before the window has the focus
        return None
    return (
        f"It finds the session only if the VS Code window in front shows {session.cwd}. "
        "With `code` on PATH, backtrail brings that window up first."
    )


def _link_opener(workspace: Workspace) -> list[str]:
    if sys.platform == "win32":
        return ["rundll32", "url.dll,FileProtocolHandler"]
    if sys.platform == "darwin":
        return ["open"]
    return ["wslview" if find_program("wslview", workspace.env) else "xdg-open"]

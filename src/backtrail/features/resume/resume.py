"""What it takes to continue a session in its own agent, and what stands in the way."""

import os

from msgspec import Struct

from backtrail.base.paths import expand
from backtrail.core.live.lookup import look_up
from backtrail.core.remotes.listing import ssh_remote
from backtrail.core.sessions.describe import resume_argv, start_folder
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError, InputError
from backtrail.features.resume.programs import make_launch, missing_program, remote_launch
from backtrail.model import Launch, Session


class CannotResume(BacktrailError):
    """The message names what is missing and offers a handoff."""


class ResumePlan(Struct):
    """`problems` would stop the launch here and now. `running` says why to ask before it.

    With `opens_editor`, the launch only opens the folder: the user picks the chat by its title.
    `moved` says why it does not start where the session began.
    """

    session: Session
    launch: Launch
    problems: list[str]
    running: str | None = None
    opens_editor: bool = False
    moved: str | None = None

    @property
    def warnings(self) -> list[str]:
        """For a command that is only shown: it may be meant for another shell, where these do not hold."""
        hindrances = [*self.problems, handoff_offer(self.session)] if self.problems else []
        return hindrances + [text for text in (self.moved, self.running) if text]

    def checked(self) -> Launch:
        if self.problems:
            raise CannotResume(" ".join([*self.problems, handoff_offer(self.session)]))
        return self.launch


def plan_resume(workspace: Workspace, session_id: str, *, folder: str | None = None) -> ResumePlan:
    """Raises `CannotResume` where there is no command to give. `folder` replaces the session's own."""
    workspace.ensure_fresh()
    row, session = look_up(workspace, session_id)
    if session.kind in ("subagent", "review"):
        parent = (
            f"Resume its parent with `backtrail resume {session.parent_id}`. " if session.parent_id else ""
        )
        raise CannotResume(
            f"{session.short_id} is a {session.kind} of another session. {parent}{handoff_offer(session)}"
        )
    if not row.present:
        raise CannotResume(
            f"The transcript {session.source_path} is gone, so {session.agent} cannot resume this session. "
            f"{handoff_offer(session)}"
        )
    source = workspace.sources.owner(session.source, session.source_path, session.host)
    start, moved = choose_folder(workspace, session, folder)
    if source and (argv := resume_argv(workspace, session, start)):
        launch = make_launch(argv, start, session.host)
        if remote := ssh_remote(workspace.paths, session.host):
            # If it is seen running from here, the question is asked here.
            flags = ["--force"] * bool(session.live) + [f"--in={folder}"] * bool(folder)
            launch = remote_launch(remote, "resume", *flags, "--", session.full_id)
        return ResumePlan(session, launch, launch_problems(workspace, launch), _why_ask(session), moved=moved)
    if source and isinstance(editor := source.open_target(session), list):
        if folder:
            raise InputError(
                f"{session.agent} ties a chat to its folder, so drop --in. {handoff_offer(session)}"
            )
        launch = make_launch(editor, None)
        problems = launch_problems(workspace, launch) + (
            [] if session.host else _folder_problems(session.cwd)
        )
        return ResumePlan(session, launch, problems, opens_editor=True)
    raise CannotResume(f"{session.agent} has no command that resumes this session. {handoff_offer(session)}")


def choose_folder(
    workspace: Workspace, session: Session, wanted: str | None
) -> tuple[str | None, str | None]:
    """Where to carry on, with a notice if that is neither the session's folder nor what was asked for."""
    if wanted and session.host:
        return wanted, None
    if wanted:
        folder = str(expand(wanted, workspace.paths.home))
        if not os.path.isdir(folder):
            raise InputError(f"--in: {folder} is not a directory. Give one that exists.")
        return folder, None
    if (start := start_folder(session)) == session.cwd:
        return start, None
    branch = f" It was on the branch {session.branch}." if session.branch else ""
    return (
        start,
        f"{session.cwd} no longer exists, so this starts in {start}.{branch} --in picks another folder.",
    )


def handoff_offer(session: Session) -> str:
    return f"`backtrail handoff {session.short_id}` writes a brief to carry on from in a new session."


def launch_problems(workspace: Workspace, launch: Launch) -> list[str]:
    program = missing_program(launch.argv, workspace.env)
    missing = (
        [f"The program `{program}` is not on PATH. Install it, or add its folder to PATH."] if program else []
    )
    return _folder_problems(launch.cwd) + missing


def _folder_problems(folder: str | None) -> list[str]:
    if not folder or os.path.isdir(folder):
        return []
    return [
        f"The directory {folder}, where the session was started, no longer exists. "
        "Restore it, or pick another with --in DIR."
    ]


def _why_ask(session: Session) -> str | None:
    live = session.live
    if not live or live.detached:
        return None
    facts = f"{live.state}, pid {live.pid}" if live.pid else live.state
    verb = "is" if live.certain or live.state == "waiting" else "seems to be"
    return f"This session {verb} still running ({facts}). `backtrail open {session.short_id}` goes to it."

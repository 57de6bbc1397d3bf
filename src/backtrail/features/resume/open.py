"""Going to where a session lives: its pane, its terminal tab or its editor."""

import os
from collections.abc import Mapping

from msgspec import Struct

from backtrail.base.processes import start_time
from backtrail.base.processes.table import Process, clients, own_processes, read_process, working_folder
from backtrail.base.scrub import repair
from backtrail.core.live.lookup import look_up
from backtrail.core.live.machines import unknown_line
from backtrail.core.live.queue import note_visit, take_next
from backtrail.core.live.status import current_status, stored_status
from backtrail.core.remotes.listing import ssh_remote
from backtrail.core.sessions.lookup import matching_id
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError, InputError, NotFound
from backtrail.features.resume.editor import open_editor
from backtrail.features.resume.process_terminal import ProcessTerminal, terminal_of
from backtrail.features.resume.programs import make_launch, remote_launch
from backtrail.features.resume.resume import plan_resume
from backtrail.features.resume.terminals import focus_terminal, went_to, why_not_raised
from backtrail.features.resume.tmux import find_pane, show_pane
from backtrail.model import Launch, Need, Session

MAX_PROMPT_CHARACTERS = 8000


class Opened(Struct):
    """`via` names the route. With `attach`, nothing shows the session yet: run that in a terminal.

    `session` is None if no one is waiting, and for one that died on a remote, which may not be synced.
    """

    session: Session | None
    via: str | None
    message: str
    attach: Launch | None = None

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """For `attach`. tmux refuses to attach from inside another server's pane while TMUX is set."""
        return {name: value for name, value in env.items() if name != "TMUX" or self.via != "tmux"}


def open_session(
    workspace: Workspace,
    session_id: str | None,
    *,
    editor: bool = False,
    prompt: str | None = None,
    can_attach: bool = False,
) -> Opened:
    """Without an id, go to the next session in the queue, if there is one.

    `can_attach` says that the caller has a terminal, and would rather use it than take over another.
    """
    if prompt and len(prompt) > MAX_PROMPT_CHARACTERS:
        raise InputError(
            f"The prompt is over {MAX_PROMPT_CHARACTERS} characters, too long for a link. Shorten it."
        )
    if session_id is None:
        status = current_status(workspace)
        if not (need := take_next(workspace, status.queue)):
            said = ["No session is waiting on you.", *map(unknown_line, status.unknown)]
            return Opened(None, None, " ".join(said))
        if need.need == "restart" and not editor and not prompt and (revived := _revive(workspace, need)):
            return revived
        running = [each for each in status.sessions if each.full_id == need.full_id]
        session = running[0] if running else _find(workspace, need.full_id)
    else:
        workspace.ensure_fresh()
        session = _find(workspace, session_id)
    opened = _go_to(workspace, session, editor=editor, prompt=prompt, can_attach=can_attach)
    note_visit(workspace, session)
    return opened


def _revive(workspace: Workspace, need: Need) -> Opened | None:
    """Resume a session that died. None if only an editor can show it."""
    died = f"Session {need.short_id} died in mid-task{f' on {need.host}' if need.host else ''}."
    if remote := ssh_remote(workspace.paths, need.host):
        return Opened(None, "resume", died, remote_launch(remote, "resume", "--", need.full_id))
    if not _find(workspace, need.full_id).resumable:
        return None
    plan = plan_resume(workspace, need.full_id)
    return Opened(plan.session, "resume", " ".join(filter(None, (died, plan.moved))), plan.checked())


def _go_to(
    workspace: Workspace, session: Session, *, editor: bool, prompt: str | None, can_attach: bool
) -> Opened:
    if (remote := ssh_remote(workspace.paths, session.host)) and not editor and not prompt:
        attach = remote_launch(remote, "open", session.full_id)
        return Opened(session, "ssh", f"It is on {session.host}.", attach)
    if session.live and session.host and not editor and not prompt:
        raise BacktrailError(
            f"Session {session.short_id} runs on {session.host}, which is no SSH remote of this machine. "
            f"Go there yourself, or run `backtrail remote add {session.host} ssh://HOST`."
        )
    if session.live and not editor and not prompt:
        if session.live.detached:
            attach = plan_resume(workspace, session.full_id).checked()
            return Opened(session, "background", "It runs in the background, with no terminal.", attach)
        if where := _terminal_of_session(workspace, session):
            return _open_terminal(workspace, session, where, can_attach)
    return Opened(session, "editor", open_editor(workspace, session, prompt and repair(prompt)))


def _find(workspace: Workspace, typed: str) -> Session:
    try:
        return look_up(workspace, typed).session
    except NotFound:
        # A session that has no prompt yet is not stored.
        running = stored_status(workspace).sessions
        matches = matching_id(running, typed)
        if len(matches) != 1:
            raise
        return matches[0]


def _terminal_of_session(workspace: Workspace, session: Session) -> ProcessTerminal | None:
    """None for a session without a terminal, such as one in an editor's panel."""
    if not session.live or not session.live.pid:
        return None
    source, holder = workspace.sources.source_class(session.source), read_process(session.live.pid)
    if not holder or not set(holder.argv[1:]) & set(source.service_commands):
        where = terminal_of(session.live.pid)
        return where if where.is_in_terminal else None
    # A shared server runs the turn, so look for the client that shows it.
    candidates = [
        each
        for each in clients(own_processes(), source.programs, source.service_commands)
        if _may_show(each, session)
    ]
    places = (
        terminal_of(each.pid) for each in sorted(candidates, key=lambda each: _unlikelihood(each, session))
    )
    return next((where for where in places if where.is_in_terminal), None)


def _may_show(client: Process, session: Session) -> bool:
    if session.id in client.argv or session.cwd in client.argv:
        return True
    return bool(session.cwd) and working_folder(client.pid) == os.path.realpath(session.cwd or "")


def _unlikelihood(client: Process, session: Session) -> tuple[bool, bool, float]:
    """Of several clients in a folder, the one that started last before the session began."""
    lead = (session.created_at.timestamp() if session.created_at else 0) - (start_time(client.pid) or 0)
    return session.id not in client.argv, lead < -1, abs(lead)


def _open_terminal(
    workspace: Workspace, session: Session, where: ProcessTerminal, can_attach: bool
) -> Opened:
    env = workspace.env
    if pane := find_pane(where, env):
        label = workspace.clean.path(pane.label)
        if client := show_pane(pane, env, can_attach=can_attach):
            focus_terminal(terminal_of(client), env)
            return Opened(session, "tmux", f"Went to tmux pane {label}.")
        attach = make_launch(pane.argv("attach-session", "-t", pane.id), None)
        return Opened(session, "tmux", f"It is in tmux pane {label}, which no terminal shows.", attach)
    if terminal := focus_terminal(where, env):
        return Opened(session, terminal, went_to(terminal))
    device = f" on {where.tty}" if where.tty else ""
    raise BacktrailError(
        f"Session {session.short_id} runs{device} (pid {next(iter(where.lineage))}), "
        f"in a terminal that backtrail cannot raise. {why_not_raised(where)}"
    )

"""Stored rows, with what is running now, as public sessions."""

import os
import shlex
from collections.abc import Mapping, Sequence

from msgspec import json, structs

from backtrail.base.clock import to_datetime
from backtrail.base.log import log_ignored
from backtrail.base.paths import project_name
from backtrail.base.shells import shell_command
from backtrail.core.remotes.listing import ssh_destination
from backtrail.core.remotes.sightings import Elsewhere
from backtrail.core.sessions.pending import call_text, pending_calls
from backtrail.core.sessions.plan_steps import check_plan
from backtrail.core.workspace import Workspace
from backtrail.errors import SourceError
from backtrail.model import Live, Session, SessionDetail
from backtrail.sources.base import LiveSignal
from backtrail.store import sessions, turns
from backtrail.store.sessions import SessionRow

Signals = Mapping[tuple[str, str], LiveSignal]

_SHORTEST_ID = 8
_UNTITLED = "Untitled session"
_SETBACKS = {"limit": "usage limit", "error": "error"}
_MENU = "dialog open"


def describe(workspace: Workspace, rows: Sequence[SessionRow], signals: Signals) -> list[Session]:
    subagents, later = sessions.subagent_ids(workspace.store), sessions.continuations(workspace.store)
    elsewhere = Elsewhere(workspace) if any(row.host for row in rows) else None
    described = []
    for row in rows:
        identity = row.source, row.id
        session = _describe(workspace, row, signals.get(identity), subagents.get(identity, []))
        if elsewhere and row.host and not row.shared_by:
            session.live = elsewhere.live(*identity)
            session.stopped_mid_task &= elsewhere.is_seen(row.host) and not _is_in_turn(session.live)
        session.continued_in = later.get(identity)
        described.append(session)
    return described


def describe_fully(
    workspace: Workspace,
    row: SessionRow,
    signals: Signals,
    *,
    superseded: bool = False,
    with_output: bool = False,
) -> SessionDetail:
    store = workspace.store
    items = sessions.work_items(store, row.pk)
    return SessionDetail(
        **structs.asdict(describe(workspace, [row], signals)[0]),
        turns=turns.load_turns(store, row.pk, superseded=superseded, with_output=with_output),
        todos=items.todos,
        plan=items.plan,
        plan_steps=check_plan(workspace, row, items),
        files_edited=turns.files_edited(store, row.pk),
    )


def describe_unstored(workspace: Workspace, source: str, signal: LiveSignal) -> Session:
    """A running session that has written no message yet."""
    cwd = workspace.clean.path(signal.cwd) if signal.cwd else None
    session_id = workspace.clean.path(signal.id)
    return Session(
        id=session_id,
        short_id=short_id(workspace, session_id),
        source=source,
        agent=workspace.sources.label(source),
        title=workspace.clean(signal.name or "New session"),
        cwd=cwd,
        project=project_name(cwd) if cwd else None,
        project_path=cwd,
        updated_at=to_datetime(signal.since),
        live=_live(workspace, None, signal),
    )


def start_folder(session: Session) -> str | None:
    """Where the session began or, once that is gone, what is left of its worktree or repository."""
    if session.host or session.cwd == session.project_path:
        return session.cwd
    places = (session.cwd, session.worktree, session.project_path)
    return next((place for place in places if place and os.path.isdir(place)), session.cwd)


def resume_argv(workspace: Workspace, session: Session, folder: str | None) -> list[str] | None:
    """The command to run in `folder`, on the session's host, if its agent has one."""
    source = workspace.sources.owner(session.source, session.source_path, session.host)
    try:
        return source.resume_argv(structs.replace(session, cwd=folder)) if source else None
    except Exception as error:  # a fault in one source must not cost the listing
        workspace.warn(
            f"{session.source}: making a resume command failed with {type(error).__name__}: {error}"
        )
        return None


def _describe(
    workspace: Workspace, row: SessionRow, signal: LiveSignal | None, subagent_ids: list[str]
) -> Session:
    signal = None if row.host else signal
    live = _live(workspace, row, signal) if signal else None
    session = Session(
        id=row.id,
        short_id=short_id(workspace, row.id),
        source=row.source,
        agent=workspace.sources.label(row.source),
        host=row.host,
        owner=row.shared_by,
        title=workspace.clean(signal.name)
        if signal and signal.name and row.title == _UNTITLED
        else row.title,
        native_title=row.user_title or row.agent_title,
        cwd=row.cwd,
        project=row.project,
        project_path=row.project_path,
        worktree=row.worktree,
        branch=row.branch,
        source_path=row.source_path,
        created_at=to_datetime(row.created_at),
        updated_at=to_datetime(row.updated_at),
        message_count=row.message_count,
        stopped_mid_task=row.ending != "finished" and not _is_in_turn(live),
        ending=row.ending,
        kind=row.kind,
        archived=bool(row.archived),
        parent_id=row.parent_id,
        forked_from=row.forked_from,
        continued_from=row.continued_from,
        subagent_ids=subagent_ids,
        pinned=row.pinned_at is not None,
        pin_note=row.note,
        metadata=json.decode(row.metadata) | (workspace.clean.deep(signal.metadata) if signal else {}),
        live=live,
    )
    if row.present and row.kind not in ("subagent", "review"):
        folder = start_folder(session)
        if argv := resume_argv(workspace, session, folder):
            destination = ssh_destination(workspace.paths, row.host)
            session.resumable, session.resume_command = True, shell_command(argv, folder, destination)
        elif _opens_in_editor(workspace, session):
            session.open_command = shlex.join(["backtrail", "open", session.short_id])
    return session


def _is_in_turn(live: Live | None) -> bool:
    return live is not None and live.state in ("waiting", "working")


def _opens_in_editor(workspace: Workspace, session: Session) -> bool:
    source = workspace.sources.owner(session.source, session.source_path, session.host)
    try:
        return bool(source and source.open_target(session))
    except SourceError:  # a plugin's fault must not cost the listing; `open` reports it
        log_ignored()
        return False


def _live(workspace: Workspace, row: SessionRow | None, signal: LiveSignal) -> Live:
    # Between turns, a dialog is one that the user opened, such as /config, and it holds up no work.
    if signal.reason == _MENU and row and row.ending in ("finished", "interrupted"):
        signal = structs.replace(signal, state="idle")
    calls = pending_calls(workspace, row) if row and signal.state in ("waiting", "working") else []
    if signal.state == "waiting" and len(calls) > 1:
        pending, asked = None, call_text(calls)
    else:
        pending = calls[-1] if calls else None
        asked = pending.text if pending else None
    reason, detail = workspace.clean.optional(signal.reason), workspace.clean.optional(signal.detail)
    if pending and pending.kind == "plan" and signal.state == "waiting":
        reason = "plan approval"
    elif row and row.ending in _SETBACKS and signal.state in ("idle", "stale"):
        reason, detail = _SETBACKS[row.ending], row.ending_detail
    return Live(
        state=signal.state,
        reason=reason,
        since=to_datetime(signal.since),
        pid=signal.pid,
        tool=pending.tool if pending else None,
        certain=signal.certain,
        detail=detail or asked or None,
        detached=signal.detached,
    )


def short_id(workspace: Workspace, session_id: str) -> str:
    others = sessions.neighbouring_ids(workspace.store, session_id)
    length = _SHORTEST_ID
    while length < len(session_id) and any(other.startswith(session_id[:length]) for other in others):
        length += 1
    return session_id[: length + 1 if session_id[:length].endswith("-") else length]

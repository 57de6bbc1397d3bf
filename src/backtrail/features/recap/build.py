"""Choosing what is on the recap, and in which order."""

import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from backtrail.base.clock import DAY
from backtrail.base.config import MAX_DAYS
from backtrail.base.git.status import read_statuses
from backtrail.base.log import log_step
from backtrail.base.text.prose import count
from backtrail.base.text.replies import gist
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.live.machines import with_other_machines
from backtrail.core.live.signals import live_signals, settle, survey
from backtrail.core.live.status import describe_status
from backtrail.core.notes.projects import project_notes
from backtrail.core.notes.sync import sync_notes
from backtrail.core.remotes.listing import load_remotes
from backtrail.core.sessions.describe import Signals, describe, describe_unstored
from backtrail.core.sessions.filters import Filters
from backtrail.core.sessions.installed import searched_folders
from backtrail.core.sessions.lookup import is_excluded, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.recap.cards import Project
from backtrail.features.recap.evidence import Evidence
from backtrail.features.recap.set_aside import Shelf
from backtrail.features.recap.shapes import Group, Recap
from backtrail.model import Need, Session
from backtrail.sources.registry import IMPORTED
from backtrail.store.sessions import SessionRow, session_by_id

# A waiting agent must not stay hidden behind another process's long refresh.
_WAIT_SECONDS = 5
_NOTES_ON_A_CARD = 3


def build_recap(
    workspace: Workspace,
    *,
    days: int | None = None,
    limit: int | None = None,
    sources: Sequence[str] = (),
    group: Group = "project",
) -> Recap:
    """Read what is live or in the window, and make the cards."""
    days = workspace.settings.days if days is None else days
    limit = workspace.settings.limit if limit is None else limit
    if not 1 <= days <= MAX_DAYS or limit < 1 or group not in ("project", "session"):
        raise InputError(
            f"days must be from 1 to {MAX_DAYS}, limit above 0, and group 'project' or 'session'."
        )
    for name in sources:
        workspace.sources.require(name)
    cutoff, unread = time.time() - days * DAY, 0
    if workspace.freshness:
        unread = _catch_up(workspace, cutoff, sources)
    seen = survey(workspace)
    running = settle(workspace, seen)
    signals = {key: each for key, each in running.items() if not sources or key[0] in sources}
    status = with_other_machines(workspace, describe_status(workspace, running, seen.leftovers))
    queue = [need for need in status.queue if not sources or need.source in sources]

    # An imported chat is no work to go back to.
    stored = [
        row
        for row in visible_sessions(workspace, Filters(sources=tuple(sources)))
        if sources or row.source not in IMPORTED
    ]
    rows, shelved = _choose(workspace, stored, signals, cutoff)
    members = [
        Evidence(workspace, *pair) for pair in zip(rows, describe(workspace, rows, signals), strict=True)
    ]
    projects = _group(members, group)
    shown = [
        project for place, project in enumerate(projects) if place < limit or project.standing != "recent"
    ]
    statuses = read_statuses(tree for project in shown for tree in project.trees)
    log_step(f"read the git state of {count(len(statuses), 'working tree')}")
    recap = Recap(
        generated_at=datetime.now(UTC).replace(microsecond=0),
        days=days,
        group=group,
        waiting=_waiting(workspace, members, signals),
        your_turn=[_with_reason(m) for m in members if m.session.live and m.session.live.state == "idle"],
        queue=queue,
        queue_sessions=_sessions_of(workspace, queue, status.sessions),
        unknown=status.unknown,
        projects=[project.card(group, statuses, workspace.clean) for project in shown],
        more_projects=len(projects) - len(shown),
        set_aside=shelved,
        deferred=unread,
        warnings=list(workspace.warnings),
        complete=workspace.complete,
    )
    for card in recap.projects:
        if card.path and not card.host:
            card.notes = project_notes(workspace, card.path, _NOTES_ON_A_CARD)
    if not shown:
        recap.searched = searched_folders(workspace, sources)
        recap.advice = _advice(days, stored, shelved, unread)
    return recap


def _catch_up(workspace: Workspace, cutoff: float, sources: Sequence[str]) -> int:
    """Other machines answer while this one is read. Returns how many older sessions are left unread."""
    await_remotes = None
    if load_remotes(workspace.paths):
        from backtrail.core.remotes.looking import start_looking

        await_remotes = start_looking(workspace)
    options = RefreshOptions(
        since=cutoff, also=set(live_signals(workspace)), sources=sources or None, wait=_WAIT_SECONDS
    )
    unread = workspace.refresh(options).deferred
    sync_notes(workspace)
    if await_remotes:
        await_remotes()
    return unread


def _choose(
    workspace: Workspace, stored: list[SessionRow], signals: Signals, cutoff: float
) -> tuple[list[SessionRow], int]:
    """The sessions to show, newest first, and how many more are set aside."""
    shelf = Shelf(workspace, stored)
    current = [
        row
        for row in stored
        if (row.updated_at or 0) >= cutoff or _is_running(row, signals) or shelf.woke_since(row, cutoff)
    ]
    chosen = {row.pk: row for row in current if not shelf.holds(row)}
    # A waiting session is shown even if it is archived, automated or set aside.
    for key, signal in signals.items():
        row = session_by_id(workspace.store, *key) if signal.state == "waiting" else None
        if row and not row.host and not is_excluded(workspace, row.cwd, row.repository):
            chosen[row.pk] = row
    shelved = sum(row.pk not in chosen for row in current)
    return sorted(chosen.values(), key=lambda row: -(row.updated_at or 0)), shelved


def _is_running(row: SessionRow, signals: Signals) -> bool:
    signal = signals.get((row.source, row.id))
    return signal is not None and signal.state != "stale" and not row.host


def _group(members: list[Evidence], group: Group) -> list[Project]:
    groups: dict[object, list[Evidence]] = {}
    for member in members:
        row = member.row
        key = row.pk if group == "session" else (row.project_host, row.project_path)
        groups.setdefault(key, []).append(member)
    return sorted(map(Project, groups.values()), key=lambda project: project.order)


def _waiting(workspace: Workspace, members: list[Evidence], signals: Signals) -> list[Session]:
    """The longest wait first."""
    waiting = [m.session for m in members if m.session.live and m.session.live.state == "waiting"]
    for key, signal in signals.items():
        is_new = signal.state == "waiting" and session_by_id(workspace.store, *key) is None
        if is_new and not is_excluded(workspace, signal.cwd):
            waiting.append(describe_unstored(workspace, key[0], signal))
    return sorted(waiting, key=lambda s: s.live.since.timestamp() if s.live and s.live.since else math.inf)


def _sessions_of(workspace: Workspace, queue: list[Need], running: list[Session]) -> list[Session]:
    """One that died is not among the running, and one on another machine may not have been synced."""
    known = {session.full_id: session for session in running}
    dead = (
        session_by_id(workspace.store, need.source, need.id) for need in queue if need.full_id not in known
    )
    known |= {session.full_id: session for session in describe(workspace, list(filter(None, dead)), {})}
    shared = ("id", "short_id", "source", "agent", "host", "title", "project", "branch")
    return [
        known.get(need.full_id) or Session(**{name: getattr(need, name) for name in shared}) for need in queue
    ]


def _with_reason(member: Evidence) -> Session:
    live, row = member.session.live, member.row
    assert live
    if member.question:
        live.reason, live.detail = "question", member.question
    elif row.ending in ("limit", "error"):
        live.reason, live.detail = "usage limit" if row.ending == "limit" else "error", row.ending_detail
    elif member.ending != "finished":
        live.reason = "interrupted"
    else:
        live.reason = live.reason or "finished"
        live.detail = live.detail or (gist(member.last_reply.text, 160) if member.last_reply else None)
    return member.session


def _advice(days: int, stored: list[SessionRow], shelved: int, unread: int) -> str:
    if shelved:
        return f"{count(shelved, 'session')} set aside. Bring one back with `backtrail done ID --undo`."
    wider = max(days * 4, 90)
    if stored and stored[0].updated_at:
        wider = max(days + 1, math.ceil((time.time() - stored[0].updated_at) / DAY) + 1)
    widen = f"Widen the window with `backtrail --days {min(wider, MAX_DAYS)}`"
    if stored or unread:
        return f"There is older history. {widen}, or see all of it with `backtrail list`."
    return f"{widen}, or see a made-up history with `backtrail demo`."

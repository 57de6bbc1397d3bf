"""Who needs the user, and why. Every view and notification shows this one answer."""

import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, get_args

from backtrail.base.clock import DAY, to_datetime
from backtrail.base.text.replies import closing_question, gist
from backtrail.core.remotes.listing import ssh_remote
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.pending import call_text, pending_calls
from backtrail.core.sessions.shelf import Shelf
from backtrail.core.workspace import Workspace
from backtrail.model import Live, Need, NeedKind, Session
from backtrail.store import queue, turns
from backtrail.store.queue import Action, Death
from backtrail.store.sessions import SessionRow

# Each follows the agent's name, as in "Codex has a question".
PHRASES: dict[NeedKind, str] = {
    "approval": "needs approval",
    "answer": "has a question",
    "limit": "hit a usage limit",
    "restart": "died in mid-task",
    "review": "has finished",
}

_ORDER: tuple[NeedKind, ...] = get_args(NeedKind)
_ENDED_BY: dict[NeedKind, Action] = {"limit": "carried_on", "restart": "carried_on", "review": "visited"}
_QUESTION_REASONS = ("input needed", "question", "asked a question")
_RESULT_LENGTH = 200


class _Reason(NamedTuple):
    need: NeedKind
    detail: str | None
    since: datetime | None
    certain: bool


def who_needs_me(
    workspace: Workspace,
    running: Iterable[tuple[SessionRow | None, Session]],
    deaths: Sequence[tuple[SessionRow, Death]] = (),
) -> list[Need]:
    """The queue, the most urgent first. `describe_status` puts it in `Status.queue`."""
    found = [(row, session, _why_running(workspace, row, session)) for row, session in running]
    dead = describe(workspace, [row for row, _ in deaths], {}) if deaths else []
    for (row, death), session in zip(deaths, dead, strict=True):
        doing = call_text(pending_calls(workspace, row)[-1:])
        found.append((row, session, _Reason("restart", doing, to_datetime(death.at), bool(death.certain))))
    shelf = Shelf(workspace)
    return in_order(
        _need(session, reason)
        for row, session, reason in found
        if reason
        and not _was_dealt_with(workspace, session, reason.need)
        and (is_blocked(session) or not (row and shelf.holds(row)))
    )


def in_order(needs: Iterable[Need]) -> list[Need]:
    """By kind, and then the longest wait first."""
    now = time.time()
    return sorted(
        needs,
        key=lambda need: (_ORDER.index(need.need), need.since.timestamp() if need.since else now, need.id),
    )


def is_blocked(session: Session) -> bool:
    """It has a prompt on screen and cannot go on, so setting it aside does not hide it."""
    return bool(session.live and session.live.state == "waiting")


def take_next(workspace: Workspace, needs: Sequence[Need]) -> Need | None:
    """The most urgent that has not had its turn since it began, or else the one whose turn was longest ago.

    One that could not be reached has had its turn too, so it never holds up the round.
    """

    def last_turn(need: Need) -> float:
        actions: tuple[Action, ...] = ("offered", "visited")
        taken = (queue.last_action(workspace.store, need.full_id, action) for action in actions)
        at = max((each.at for each in taken if each), default=0)
        return at if not need.since or at >= need.since.timestamp() else 0

    in_reach = [each for each in needs if not each.host or ssh_remote(workspace.paths, each.host)]
    need = min(in_reach or needs, key=last_turn, default=None)
    if need:
        queue.save_action(workspace.store, need.full_id, "offered", 0)
    return need


def note_visit(workspace: Workspace, session: Session) -> None:
    """The user has gone to it, which is all that finished work asks for."""
    queue.save_action(workspace.store, session.full_id, "visited", _activity(session))


def note_carried_on(workspace: Workspace, session: Session) -> None:
    """It was resumed or handed off, which ends the need of one that died or hit its limit."""
    queue.save_action(workspace.store, session.full_id, "carried_on", _activity(session))
    note_visit(workspace, session)


def was_carried_on_here(workspace: Workspace, need: Need) -> bool:
    """For another machine's need: a handoff on this one is nothing that the other can see."""
    taken = queue.last_action(workspace.store, need.full_id, "carried_on")
    is_since = taken and need.since and taken.at >= need.since.timestamp()
    return bool(is_since) and _ENDED_BY.get(need.need) == "carried_on"


def _why_running(workspace: Workspace, row: SessionRow | None, session: Session) -> _Reason | None:
    live = session.live
    if live is None:
        return None
    if live.state == "waiting":
        return _why_waiting(workspace, row, live)
    if row is None or (live.state == "working" and live.certain):
        return None
    # A guess may have picked its folder's previous session.
    if live.state == "stale" and time.time() - _activity(session) > DAY:
        return None
    since = session.updated_at or live.since
    if row.ending == "limit":
        return _Reason("limit", row.ending_detail, since, live.certain)
    if row.ending == "error":
        return _Reason(
            "review", f"Stopped on an error. {row.ending_detail or ''}".strip(), since, live.certain
        )
    if row.ending != "finished" or not (replies := turns.last_turns(workspace.store, row.pk, "assistant")):
        return None
    reply = replies[0].text
    if question := live.detail if live.reason == "asked a question" else closing_question(reply):
        return _Reason("answer", question, since, live.certain)
    # The reply of a fork's parent, or of a run before this one, is no news.
    if live.state == "working" or replies[0].inherited or session.metadata.get("unprompted"):
        return None
    return _Reason("review", gist(reply, _RESULT_LENGTH), since, live.certain)


def _why_waiting(workspace: Workspace, row: SessionRow | None, live: Live) -> _Reason:
    calls = pending_calls(workspace, row) if row else []
    if row and row.ending == "limit" and not calls:
        return _Reason("limit", row.ending_detail, live.since, live.certain)  # its dialog offers ways on
    kinds, certain = [call.kind for call in calls], live.certain and len(calls) < 2
    if kinds == ["question"] or live.reason in _QUESTION_REASONS:
        return _Reason("answer", live.detail or live.reason, live.since, certain)
    detail = ": ".join(filter(None, (live.tool, live.detail))) or live.reason
    return _Reason("approval", detail, live.since, certain)


def _was_dealt_with(workspace: Workspace, session: Session, need: NeedKind) -> bool:
    taken = (
        queue.last_action(workspace.store, session.full_id, _ENDED_BY[need]) if need in _ENDED_BY else None
    )
    return taken is not None and taken.as_of >= _activity(session)


def _activity(session: Session) -> float:
    return session.updated_at.timestamp() if session.updated_at else 0


def _need(session: Session, reason: _Reason) -> Need:
    return Need(
        id=session.id,
        source=session.source,
        short_id=session.short_id,
        agent=session.agent,
        title=session.title,
        host=session.host,
        project=session.project,
        branch=session.branch,
        **reason._asdict(),
    )

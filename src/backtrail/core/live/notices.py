"""Which changes are worth a notification. Each wait and each ending gives one."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from backtrail.base.text.prose import clip
from backtrail.core.live.queue import PHRASES
from backtrail.model import Need, Session, Status

NoticeKind = Literal["waiting", "question", "finished", "limit", "error", "died"]

_HEADLINES: dict[NoticeKind, str] = {
    "waiting": "is waiting",
    "question": PHRASES["answer"],
    "finished": PHRASES["review"],
    "limit": PHRASES["limit"],
    "error": "stopped on an error",
    "died": PHRASES["restart"],
}
_USUAL_BRANCHES = (None, "main", "master")


class Notice(Struct):
    """`need` is its row in the queue. A run that finished and exited has none."""

    kind: NoticeKind
    session: Session
    need: Need | None = None

    @property
    def headline(self) -> str:
        session = self.session
        phrase = PHRASES["answer"] if self.need and self.need.need == "answer" else _HEADLINES[self.kind]
        project = f" in {clip(session.project, 40)}" if session.project else ""
        branch = "" if session.branch in _USUAL_BRANCHES else f" ({clip(session.branch or '', 40)})"
        host = f" on {session.host}" if session.host else ""
        return f"{session.agent} {phrase}{project}{branch}{host}"

    @property
    def body(self) -> str:
        live, need = self.session.live, self.need
        cause = need.detail if need else live.detail if live and self.kind != "finished" else None
        if live and need and need.need == "approval":
            # A shell command speaks for itself.
            call = live.detail if live.tool == "Bash" else cause
            cause = ": ".join(dict.fromkeys(filter(None, (live.reason, call))))
        return f"{clip(self.session.title, 80)}\n{clip(cause or '', 160)}".strip()


class _Memory(Struct):
    """`owes_ending` is set from when a turn is seen to begin until its end is announced.

    `told` is the message count at the last ending, and `has_moved` says that the state has changed since.
    """

    host: str | None
    told: int
    state: str | None = None
    since: datetime | None = None
    has_moved: bool = False
    owes_ending: bool = False


class NoticeTracker:
    """What was already so at the first look is not news."""

    def __init__(self) -> None:
        self._memories: dict[str, _Memory] = {}
        self._first_look: datetime | None = None

    def update(self, status: Status, ended: Iterable[Session]) -> list[Notice]:
        """`ended` are the sessions that have stopped running since the last call."""
        needs = {need.full_id: need for need in status.queue}
        # A machine that drops out of sight must not announce the same prompt again when it is back.
        unseen = {machine.name for machine in status.unknown}
        memories = {full_id: memory for full_id, memory in self._memories.items() if memory.host in unseen}
        notices = []
        for session in (*status.sessions, *ended):
            memory, need = (
                self._memories.get(session.full_id) or self._meet(session),
                needs.get(session.full_id),
            )
            if (kind := _named_by(need, _advance(memory, session))) and self._first_look:
                notices.append(Notice(kind, session, need))
            if session.live:
                memories[session.full_id] = memory
        self._memories, self._first_look = memories, self._first_look or datetime.now(UTC)
        return notices

    def _meet(self, session: Session) -> _Memory:
        """One that began while we were looking may have finished its first turn before it was seen."""
        if self._first_look and session.created_at and session.created_at > self._first_look:
            return _Memory(session.host, told=0, has_moved=True)
        return _Memory(session.host, told=session.message_count)


def _named_by(need: Need | None, change: NoticeKind | None) -> NoticeKind | None:
    """A session's own changes say when to notify, and the queue says what of."""
    match need.need if need else None, change:
        case "restart", _:
            return "died"
        case "answer", "finished":
            return "question"
        case "limit", "waiting":
            return "limit"
    return change


def _advance(memory: _Memory, session: Session) -> NoticeKind | None:
    live, is_under_way = session.live, session.ending in ("open", "unanswered")
    old_state, old_since = memory.state, memory.since
    memory.state, memory.since = (live.state, live.since) if live else (None, None)
    has_moved = old_state is not None and memory.since != old_since
    if live and live.state == "waiting":
        memory.owes_ending = is_under_way or live.certain
        return "waiting" if old_state != "waiting" or (has_moved and live.certain) else None
    # A guess says "working" for any use of the processor, such as typing.
    if live and live.state == "working" and (live.certain or is_under_way):
        memory.owes_ending = True
        return None
    # A short turn can pass between two looks, and its status and its transcript need not arrive together.
    memory.has_moved |= has_moved
    memory.owes_ending |= memory.has_moved and session.message_count != memory.told
    if not memory.owes_ending or is_under_way:
        return None
    memory.owes_ending, memory.has_moved, memory.told = False, False, session.message_count
    if session.ending == "interrupted":
        return None
    return "limit" if session.ending == "limit" else "error" if session.ending == "error" else "finished"

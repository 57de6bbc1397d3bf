"""Which changes are worth a notification. Each wait and each ending gives one."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from backtrail.base.text.prose import clip
from backtrail.core.live.queue import PHRASES
from backtrail.model import Need, Session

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
    """`owes_ending` is set from when a turn is seen to begin until its end is announced."""

    state: str | None = None
    since: datetime | None = None
    message_count: int = 0
    owes_ending: bool = False
    has_waited: bool = False


class NoticeTracker:
    """What was already so at the first look is not news."""

    def __init__(self) -> None:
        self._memories: dict[str, _Memory] = {}
        self._is_first_look = True

    def update(self, sessions: Iterable[Session], queue: Iterable[Need] = ()) -> list[Notice]:
        """Pass the running sessions, those that have stopped running since the last call, and the queue."""
        needs = {need.full_id: need for need in queue}
        notices, memories = [], {}
        for session in sessions:
            memory, need = self._memories.get(session.full_id) or _Memory(), needs.get(session.full_id)
            if (kind := _named_by(need, _advance(memory, session))) and not self._is_first_look:
                notices.append(Notice(kind, session, need))
            if session.live:
                memories[session.full_id] = memory
        self._memories, self._is_first_look = memories, False
        return notices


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
    state, since = (live.state, live.since) if live else (None, None)
    old_state, has_moved = memory.state, memory.since != since
    has_grown = memory.message_count != session.message_count
    memory.state, memory.since, memory.message_count = state, since, session.message_count
    if live and live.state == "waiting":
        memory.owes_ending, memory.has_waited = is_under_way or live.certain, False
        return "waiting" if old_state != "waiting" or (has_moved and live.certain) else None
    # A guess says "working" for any use of the processor, such as typing.
    if live and live.state == "working" and (live.certain or is_under_way):
        memory.owes_ending, memory.has_waited = True, False
        return None
    # A short turn can begin and end between two looks.
    memory.owes_ending |= old_state is not None and has_moved and has_grown
    if not memory.owes_ending or (is_under_way and not (live and live.certain)):
        return None
    if is_under_way and not memory.has_waited:
        memory.has_waited = True  # the status can be written just before the transcript says how it ended
        return None
    memory.owes_ending = False
    if session.ending == "interrupted":
        return None
    return "limit" if session.ending == "limit" else "error" if session.ending == "error" else "finished"

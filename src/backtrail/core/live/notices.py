"""Which changes are worth a notification. Each wait and each ending gives one."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from backtrail.base.text.prose import clip
from backtrail.model import Session

NoticeKind = Literal["waiting", "finished", "limit", "error"]

_HEADLINES: dict[NoticeKind, str] = {
    "waiting": "is waiting",
    "finished": "has finished",
    "limit": "hit a usage limit",
    "error": "stopped on an error",
}


class Notice(Struct):
    kind: NoticeKind
    session: Session

    @property
    def headline(self) -> str:
        project = f" in {clip(self.session.project, 40)}" if self.session.project else ""
        return f"{self.session.agent} {_HEADLINES[self.kind]}{project}"

    @property
    def body(self) -> str:
        live = self.session.live if self.kind != "finished" else None
        cause = (
            ": ".join(filter(None, (live.reason if self.kind == "waiting" else None, live.detail)))
            if live
            else ""
        )
        return f"{clip(self.session.title, 80)}\n{clip(cause, 160)}".strip()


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

    def update(self, sessions: Iterable[Session]) -> list[Notice]:
        """Pass the running sessions, and those that have stopped running since the last call."""
        notices, memories = [], {}
        for session in sessions:
            memory = self._memories.get(session.full_id) or _Memory()
            if (kind := _advance(memory, session)) and not self._is_first_look:
                notices.append(Notice(kind, session))
            if session.live:
                memories[session.full_id] = memory
        self._memories, self._is_first_look = memories, False
        return notices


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

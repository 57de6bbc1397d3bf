"""An even sample of a conversation, short enough for a model to read."""

from backtrail.base.text.prompts import is_request, request_gist
from backtrail.base.text.prose import spread
from backtrail.base.text.replies import gist
from backtrail.store import turns
from backtrail.store.database import Store

_PROMPTS = 14
_REPLIES = 5
_LENGTH = 240
_ALL = -1


class Sample:
    """Of the session's own turns, or of those numbered below `before`."""

    def __init__(self, store: Store, session: int, before: float = float("inf")) -> None:
        prompts, replies = (
            [
                turn
                for turn in turns.last_turns(store, session, role, limit=_ALL, own=True)
                if turn.number < before
            ]
            for role in ("user", "assistant")
        )
        self.requests = [turn for turn in reversed(prompts) if is_request(turn.text)]
        self._replies = replies[::-1]

    def lines(self, scale: float) -> list[str]:
        """`scale` thins it out, for a small window."""
        picked = spread(self.requests, int(_PROMPTS * scale)) + spread(self._replies, int(_REPLIES * scale))
        return [
            f"developer: {request_gist(turn.text, _LENGTH)}"
            if turn.role == "user"
            else f"agent: {gist(turn.text, _LENGTH)}"
            for turn in sorted(picked, key=lambda turn: turn.number)
        ]

"""A session's whole course, short enough for a model to read."""

from collections.abc import Sequence
from typing import Any

from backtrail.base.paths import recorded_path
from backtrail.base.text.prose import clip, excerpt, is_substantive
from backtrail.features.titles.tickets import main_tickets
from backtrail.model import Turn
from backtrail.store import turns
from backtrail.store.database import Store
from backtrail.store.sessions import SessionRow

_PROMPTS = 14
_REPLIES = 5
_FILES = 10
_ALL = -1


class Outline:
    def __init__(self, store: Store, row: SessionRow) -> None:
        self.row = row
        own = turns.last_turns(store, row.pk, "user", limit=_ALL, own=True)[::-1]
        self._prompts = [turn for turn in own if is_substantive(turn.text)]
        self._replies = turns.last_turns(store, row.pk, "assistant", limit=_ALL, own=True)[::-1]
        self._files = [recorded_path(path).name for path in turns.files_edited(store, row.pk)]
        openings = [row.opening or "", *(turn.text[:600] for turn in self._prompts[1:])]
        self.tickets = main_tickets(row.agent_title or "", row.branch or "", openings)

    def facts(self, scale: float) -> dict[str, Any]:
        """`scale` thins it out, for a small window."""
        picked = _spread(self._prompts, int(_PROMPTS * scale)) + _spread(self._replies, int(_REPLIES * scale))
        facts = {
            "ticket_ids": self.tickets,
            "first_request": None if self._prompts else clip(self.row.opening or "", 240),
            "conversation": [
                f"{'developer' if turn.role == 'user' else 'agent'}: {excerpt(turn.text, 240)}"
                for turn in sorted(picked, key=lambda turn: turn.number)
            ],
            "edited_files": [clip(name, 60) for name in self._files[: int(_FILES * scale)]],
        }
        return {name: value for name, value in facts.items() if value}


def _spread(spoken: Sequence[Turn], most: int) -> list[Turn]:
    """The first, the last, and evenly spaced ones between."""
    most = max(most, 2)
    if len(spoken) <= most:
        return list(spoken)
    return [spoken[place * (len(spoken) - 1) // (most - 1)] for place in range(most)]

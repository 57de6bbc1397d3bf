"""A session's whole course, short enough for a model to read."""

from typing import Any

from backtrail.base.paths import recorded_path
from backtrail.base.text.prose import clip
from backtrail.core.sessions.sample import Sample
from backtrail.features.titles.tickets import main_tickets
from backtrail.store import turns
from backtrail.store.database import Store
from backtrail.store.sessions import SessionRow

_FILES = 10


class Outline:
    def __init__(self, store: Store, row: SessionRow) -> None:
        self.row = row
        self._sample = Sample(store, row.pk)
        self._files = [recorded_path(path).name for path in turns.files_edited(store, row.pk)]
        openings = [row.opening or "", *(turn.text[:600] for turn in self._sample.requests[1:])]
        self.tickets = main_tickets(row.agent_title or "", row.branch or "", openings)

    def facts(self, scale: float) -> dict[str, Any]:
        """`scale` thins it out, for a small window."""
        facts = {
            "ticket_ids": self.tickets,
            "first_request": None if self._sample.requests else clip(self.row.opening or "", 240),
            "conversation": self._sample.lines(scale),
            "edited_files": [clip(name, 60) for name in self._files[: int(_FILES * scale)]],
        }
        return {name: value for name, value in facts.items() if value}

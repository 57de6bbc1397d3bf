"""What a model is told about a card."""

from functools import cached_property
from hashlib import sha256
from typing import Any

from msgspec import json

from backtrail.base.paths import recorded_path
from backtrail.base.text.prose import clip
from backtrail.core.llm.prompts import both_ends
from backtrail.core.sessions.sample import Sample
from backtrail.features.recap.shapes import Card
from backtrail.model import Ending, Turn
from backtrail.store import turns
from backtrail.store.database import Store
from backtrail.store.sessions import SessionRow, every_session, session_by_id

# Raise this when the prompt changes enough that old text should be written again.
_VERSION = 2
_LISTED = 8
_SPEAKERS = {"user": "developer", "assistant": "agent"}
_ENDINGS = {
    "finished": "the agent finished its last turn",
    "unanswered": "the last prompt got no answer",
    "open": "the last turn was cut off",
    "interrupted": "the developer interrupted the last turn",
    "error": "the last turn ended in an error",
    "limit": "the agent hit a usage limit",
}


class Brief:
    """It holds no time or age, so `key` changes only when the work does."""

    def __init__(self, store: Store, card: Card, lead: SessionRow) -> None:
        self.card = card
        self._store, self._lead = store, lead
        self._turns = _last_turns(store, lead)
        self._earlier = Sample(store, lead.pk, before=self._turns[0].number if self._turns else 0)
        self._files = turns.files_edited(store, lead.pk)
        self.key = sha256(json.encode([_VERSION, lead.pk, self.facts()])).digest()

    @property
    def is_under_way(self) -> bool:
        live = self.card.sessions[0].live
        return live is not None and live.state in ("waiting", "working")

    @property
    def has_open_work(self) -> bool:
        """Asked for a next step when there is none, a model makes one up."""
        return self.card.has_open_work and not self.is_under_way

    @property
    def _ending(self) -> Ending:
        return self._lead.ending if self.card.sessions[0].stopped_mid_task else "finished"

    def facts(self, scale: float = 1) -> dict[str, Any]:
        """`scale` shortens the quoted text, for a small window."""
        card, lead, listed = self.card, self._lead, max(2, int(_LISTED * scale))

        def lines(texts: list[str]) -> list[str]:
            return [clip(text, int(160 * max(scale, 0.5))) for text in texts[:listed]]

        facts = {
            "project": clip(lead.project or "", 80),
            "branch": clip((card.git.branch if card.git else lead.branch) or "", 80),
            "git": self._git(),
            "first_request": clip(lead.opening or "", int(400 * scale)),
            "earlier_turns": self._earlier.lines(scale * scale),
            "last_turns": [_quote(turn, turn is self._turns[-1], scale) for turn in self._turns],
            "state": "the turn is still under way" if self.is_under_way else _ENDINGS[self._ending],
            "commits": lines([commit.subject for commit in reversed(card.commits)]),
            "edited_files": lines([recorded_path(path).name for path in reversed(self._files)]),
            "open_todos": lines([todo.text for todo in card.current_todos if todo.is_open]),
            "outstanding_plan_steps": lines([s.text for s in card.plan_steps if s.status == "outstanding"]),
            "problems": lines([finding.text for finding in card.evidence]),
            "other_sessions": lines([session.title for session in card.sessions[1:]]),
        }
        return {name: value for name, value in facts.items() if value}

    @cached_property
    def sessions(self) -> list[int]:
        """Every session that the facts may quote, the leading one first."""
        lead, card = self._lead, self.card
        if len(card.sessions) == 1:
            return [lead.pk]
        place = lead.project_host, lead.project_path
        rows = every_session(self._store)
        listed = {session.id for session in card.sessions}
        # Todos are merged from sessions that the card has no room to list.
        return [
            lead.pk,
            *(
                r.pk
                for r in rows
                if (r.project_host, r.project_path) == place and (card.more_sessions or r.id in listed)
            ),
        ]

    def _git(self) -> str | None:
        git = self.card.git
        if git is None or git.problem:
            return None
        return f"{git.uncommitted} uncommitted files, {git.unpushed or 0} unpushed commits"


def briefs_for(store: Store, cards: list[Card]) -> list[Brief]:
    leads = ((card, session_by_id(store, card.sessions[0].source, card.sessions[0].id)) for card in cards)
    return [Brief(store, card, lead) for card, lead in leads if lead]


def _last_turns(store: Store, lead: SessionRow) -> list[Turn]:
    recent = [
        *turns.last_turns(store, lead.pk, "user", limit=3),
        *turns.last_turns(store, lead.pk, "assistant", limit=3),
        *turns.last_turns(store, lead.pk, "tool", kind="shell", limit=2),
    ]
    return sorted(recent, key=lambda turn: turn.number)


def _quote(turn: Turn, is_last: bool, scale: float) -> str:
    if turn.role == "tool":
        outcome = "refused" if turn.refused else turn.status or "not finished"
        return f"command ({outcome}): {clip(turn.text, int(160 * scale))}"
    return f"{_SPEAKERS[turn.role]}: {both_ends(turn.text, int((900 if is_last else 400) * scale))}"

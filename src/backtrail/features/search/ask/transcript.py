"""One session's conversation, from which passages are cut so that no text is given twice."""

from collections.abc import Iterator
from itertools import takewhile

from backtrail.base.clock import to_datetime
from backtrail.base.text.chunks import CHUNK_CHARACTERS, Mark
from backtrail.base.text.prose import is_substantive
from backtrail.core.llm.prompts import both_ends
from backtrail.features.search.ask.shapes import Said
from backtrail.features.search.scope import SearchScope
from backtrail.store import turns
from backtrail.store.search_conversation import Spoken, conversation, turn_facts, turn_text

YOU = "You"
_PROMPT_CHARACTERS = 400
_REPLY_CHARACTERS = 500


class Transcript:
    def __init__(self, scope: SearchScope, owner: int, agent: str) -> None:
        self._store, self._owner, self._agent = scope.store, owner, agent
        every = conversation(scope.store, owner)
        self._turns = [turn for turn in every if scope.period.holds_turn(owner, turn.number)]
        self._given: dict[int, str] = {}

    def quote(self, pieces: list[tuple[Mark, str]]) -> list[Said]:
        """A chunk's pieces by speaker, less those that an earlier passage has."""
        facts = turn_facts(self._store, self._owner, (mark.turn for mark, _ in pieces))
        said = []
        for mark, text in pieces:
            if " ".join(text.split()) in self._given.get(mark.turn, ""):
                continue
            if turn := facts.get(mark.turn):
                said += self._with_answer(turn, self._say(turn, text, mark.label))
            else:
                said.append(Said(turn=None, speaker=mark.label.capitalize(), at=None, text=text))
        return said

    def approved_by(self, first: Said) -> list[Said]:
        """The reply that a bare "ok" answers."""
        if first.speaker != YOU or is_substantive(first.text):
            return []
        before = list(takewhile(lambda turn: turn.number != first.turn, self._turns))
        return self._brief(before[-1:]) if len(before) < len(self._turns) else []

    def after(self, last: Said) -> list[Said]:
        """How that exchange ended, the person's next words, and how the agent took them."""
        numbers = [turn.number for turn in self._turns]
        if last.turn not in numbers:
            return []
        later = self._turns[numbers.index(last.turn or 0) + 1 :]
        rest = list(takewhile(_is_agents, later))
        if last.speaker == YOU:
            return self._brief(rest[:1] + rest[1:][-1:])
        return self._brief(rest[-1:] + later[len(rest) :][:2])

    def ending(self) -> list[Said]:
        """The last prompt and the last reply."""
        last = {turn.role: turn for turn in self._turns}
        return self._brief([last[role] for role in ("user", "assistant") if role in last], CHUNK_CHARACTERS)

    def exchanges(self) -> Iterator[list[Said]]:
        """Each request with the last reply to it. An "ok" belongs to the request before it."""
        request: list[Spoken] = []
        reply: list[Spoken] = []
        for turn in self._turns:
            if turn.inherited:
                continue
            if turn.role == "assistant":
                reply = [turn]
            elif turn.role == "user" and is_substantive(turn_text(self._store, self._owner, turn.number)):
                yield self._brief(request + reply)
                request, reply = [turn], []
        yield self._brief(request + reply)

    def _brief(self, wanted: list[Spoken], limit: int | None = None) -> list[Said]:
        said = []
        for turn in wanted:
            if turn.number not in self._given:
                room = limit or (_PROMPT_CHARACTERS if turn.role == "user" else _REPLY_CHARACTERS)
                text = both_ends(turn_text(self._store, self._owner, turn.number), room)
                said += self._with_answer(turn, self._say(turn, text, turn.kind or "message"))
        return said

    def _say(self, turn: Spoken, text: str, label: str) -> Said:
        self._given[turn.number] = f"{self._given.get(turn.number, '')} {' '.join(text.split())}"
        speaker = {"user": YOU, "assistant": self._agent}.get(turn.role, f"{self._agent}'s {label}")
        speaker = self._agent if turn.kind == "question" else speaker
        speaker += " (rewound)" if turn.superseded else ""
        return Said(turn=turn.number, speaker=speaker, at=to_datetime(turn.at), text=text)

    def _with_answer(self, turn: Spoken, said: Said) -> list[Said]:
        """What the person picked in an agent's dialog is stored as that call's output."""
        if turn.kind != "question" or not (picked := turns.output_of(self._store, self._owner, turn.number)):
            return [said]
        return [
            said,
            Said(turn=said.turn, speaker=YOU, at=said.at, text=both_ends(picked, _REPLY_CHARACTERS)),
        ]


def _is_agents(turn: Spoken) -> bool:
    return turn.role != "user"

"""The passages that a question is answered from."""

from collections.abc import Iterator
from itertools import zip_longest

from msgspec import structs

from backtrail.base.text.chunks import Mark, split
from backtrail.base.text.tokens import estimate_tokens
from backtrail.features.search.ask.evidence import rank_evidence
from backtrail.features.search.ask.shapes import Retrieved, Said
from backtrail.features.search.ask.trail import excerpt_of
from backtrail.features.search.ask.transcript import YOU, Transcript
from backtrail.features.search.engine import Found, listing
from backtrail.features.search.hits import make_hit, text_of
from backtrail.features.search.ranking import Ranked
from backtrail.features.search.snippets import best_snippet
from backtrail.store.search_schema import Lane, lane_of, lane_start
from backtrail.store.sessions import SessionRow

# With the instructions and the answer, this fits a window of 8,192 tokens.
TOKEN_BUDGET = 6000
MOST_PASSAGES = 20
_HEADING_TOKENS = 50
# The leading passages come with what followed them. For the rest, more matches are the better use of room.
_PASSAGES_WITH_A_SEQUEL = 6
_SESSIONS_LISTED = 4
_SESSIONS_OF_A_PERIOD = 20


def retrieve(found: Found) -> list[Retrieved]:
    """The best first, as many as the budget has room for."""
    cutter = _Cutter(found)
    chosen: list[Retrieved] = []
    room = TOKEN_BUDGET
    for passage in cutter.listed() if found.is_listing else cutter.matching():
        room -= estimate_tokens(passage.text) + _HEADING_TOKENS
        if (room < 0 and chosen) or len(chosen) == MOST_PASSAGES:
            break
        chosen.append(structs.replace(passage, number=len(chosen) + 1))
    return chosen


class _Cutter:
    def __init__(self, found: Found) -> None:
        self._found = found
        self._transcripts: dict[int, Transcript] = {}

    def matching(self) -> Iterator[Retrieved]:
        evidence = rank_evidence(self._found)
        has_text = {each.row.pk for each in evidence if not _is_label(each)}
        for place, ranked in enumerate(evidence):
            if not _is_label(ranked):
                yield from self._around_match(ranked, with_sequel=place < _PASSAGES_WITH_A_SEQUEL)
            elif ranked.row.pk not in has_text:
                has_text.add(ranked.row.pk)
                # A matching title says nothing of what happened. The session's ending does.
                yield from self._ending(ranked)

    def listed(self) -> Iterator[Retrieved]:
        """How the newest sessions ended. For a period, what was asked in it, a session at a time."""
        ranked = listing(self._found.scope, self._found.query, [])
        if not self._found.scope.period.is_limited:
            for each in ranked[:_SESSIONS_LISTED]:
                yield from self._ending(each)
            return
        for row in zip_longest(*map(self._exchanges, ranked[:_SESSIONS_OF_A_PERIOD])):
            yield from filter(None, row)

    def _around_match(self, ranked: Ranked, *, with_sequel: bool) -> Iterator[Retrieved]:
        transcript = self._transcript(ranked)
        text, marks = text_of(self._found.scope, ranked.matches[0], self._found.words.terms) or ("", [])
        if marks and (said := transcript.quote(list(split(text, marks)))):
            sequel = transcript.after(said[-1]) if with_sequel else []
            around = transcript.approved_by(said[0]) + said + sequel
            yield self._passage(ranked, around, text, marks)

    def _ending(self, ranked: Ranked) -> Iterator[Retrieved]:
        if not isinstance(ranked.row, SessionRow):
            yield from self._opening_of_note(ranked)
        for said in self._transcript(ranked).ending():
            label = "last prompt" if said.speaker == YOU else "last reply"
            yield self._passage(ranked, [said], said.text, [Mark(0, said.turn or 0, label)])

    def _exchanges(self, ranked: Ranked) -> Iterator[Retrieved]:
        if not isinstance(ranked.row, SessionRow):
            yield from self._opening_of_note(ranked)
        for said in filter(None, self._transcript(ranked).exchanges()):
            label = "prompt" if said[0].speaker == YOU else "reply"
            yield self._passage(ranked, said, said[0].text, [Mark(0, said[0].turn or 0, label)])

    def _opening_of_note(self, ranked: Ranked) -> Iterator[Retrieved]:
        first = lane_start(ranked.owner, Lane.PROSE)
        for stored in self._found.scope.period.load_chunks([first]).values():
            said = Said(turn=None, speaker="Note", at=None, text=stored.text)
            yield self._passage(ranked, [said], stored.text, stored.marks)

    def _transcript(self, ranked: Ranked) -> Transcript:
        if ranked.owner not in self._transcripts:
            scope, row = self._found.scope, ranked.row
            agent = scope.workspace.sources.label(row.source) if isinstance(row, SessionRow) else ""
            speaker = agent if ranked.owner == row.pk else f"{agent}'s subagent"
            self._transcripts[ranked.owner] = Transcript(scope, ranked.owner, speaker)
        return self._transcripts[ranked.owner]

    def _passage(self, ranked: Ranked, said: list[Said], matched: str, marks: list[Mark]) -> Retrieved:
        """`matched` is the text that the passage was chosen for, and `marks` its turns."""
        snippet = best_snippet(matched, marks, self._found.words.terms)
        hit = make_hit(self._found.scope, ranked, snippet)
        turn = snippet.mark.turn or None
        place = next((place for place, each in enumerate(said) if each.turn == turn), None)
        return Retrieved(
            **structs.asdict(hit),
            number=0,
            text="\n".join(map(_signed, said)) if len(said) > 1 else said[0].text,
            turns=list(dict.fromkeys(each.turn for each in said if each.turn)),
            at=said[place or 0].at or hit.updated_at,
            speakers=list(dict.fromkeys(each.speaker for each in said)),
            said=said,
            excerpt=excerpt_of(said, place or 0, self._found.words.terms),
        )


def _is_label(ranked: Ranked) -> bool:
    chunk = ranked.matches[0].chunk
    return chunk is not None and lane_of(chunk) in (Lane.TITLE, Lane.PLACE)


def _signed(said: Said) -> str:
    when = f", {said.at.astimezone():%Y-%m-%d %H:%M}" if said.at else ""
    return f"{said.speaker}{f' (turn {said.turn}{when})' if said.turn else ''}: {said.text}"

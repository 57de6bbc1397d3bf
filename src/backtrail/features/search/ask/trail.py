"""The few dated lines that stand in for an answer when no model writes one."""

from collections.abc import Sequence

from msgspec import structs

from backtrail.base.text import terms
from backtrail.base.text.prose import clip, excerpt, sentences
from backtrail.features.search.ask.shapes import Retrieved, Said
from backtrail.features.search.ask.transcript import YOU
from backtrail.features.search.matching import Term, worth_in

_STOPS = 4
_LINE_CHARACTERS = 200


def trail(passages: list[Retrieved]) -> list[Retrieved]:
    """The best few from different turns, in the order in which they happened."""
    best: dict[tuple[str, int | None], Retrieved] = {}
    for each in passages:
        best.setdefault((each.subagent_id or each.full_id, each.subagent_turn or each.turn), each)
    stops = list(best.values())[:_STOPS]
    return sorted(stops, key=lambda each: (each.at.timestamp() if each.at else 0, each.turn or 0))


def excerpt_of(said: list[Said], matched: int, wanted: Sequence[Term]) -> list[Said]:
    """The match, with the other side's next words."""
    match = said[matched]
    others = [each for each in said[matched + 1 :] if (each.speaker == YOU) != (match.speaker == YOU)]
    # A long prompt that shares nothing with the question has moved on to something else.
    answers = [
        each
        for each in others[:1]
        if each.speaker != YOU or len(each.text) <= _LINE_CHARACTERS // 2 or _worth(each.text, wanted)
    ]
    return [structs.replace(each, text=_telling_part(each.text, wanted)) for each in (match, *answers)]


def _telling_part(text: str, wanted: Sequence[Term]) -> str:
    """From the sentence that has most of the question."""
    parts = sentences(text)
    worths = [_worth(part, wanted) for part in parts]
    if len(text) <= _LINE_CHARACTERS or not parts:
        return clip(text, _LINE_CHARACTERS)
    return excerpt("\n".join(parts[worths.index(max(worths)) :]), _LINE_CHARACTERS)


def _worth(text: str, wanted: Sequence[Term]) -> float:
    return worth_in(terms.all_stems(text), wanted)

"""The part of a matching text to show, and what to highlight in it."""

from collections.abc import Sequence
from typing import NamedTuple

from backtrail.base.text import terms
from backtrail.base.text.chunks import Mark, split
from backtrail.features.search.matching import Term

SNIPPET_CHARACTERS = 200
_LEAD = 40


class Snippet(NamedTuple):
    """`worth` is how much of the query it shows."""

    text: str
    highlights: list[tuple[int, int]]
    mark: Mark
    worth: float


class _Span(NamedTuple):
    start: int
    end: int
    term: int
    value: float


def best_snippet(text: str, marks: Sequence[Mark], wanted: Sequence[Term]) -> Snippet:
    """From the one turn of a chunk that has most of the query."""
    pieces = (_snippet(" ".join(part.split()), mark, wanted) for mark, part in split(text, marks))
    return max(pieces, key=lambda snippet: snippet.worth)


def _snippet(text: str, mark: Mark, wanted: Sequence[Term]) -> Snippet:
    spans = _spans(text, wanted)
    worth, first = max(((_worth(spans, span.start), -span.start) for span in spans), default=(0, 0))
    start = max(0, min(-first - _LEAD, len(text) - SNIPPET_CHARACTERS))
    if start:
        start = text.find(" ", start - 1, -first) + 1 or start
    end = start + SNIPPET_CHARACTERS
    if end < len(text) and (space := text.rfind(" ", end - _LEAD // 2, end + 1)) > 0:
        end = space
    shift = start - bool(start)
    highlights: list[tuple[int, int]] = []
    for span in spans:
        if start <= span.start < end:
            left, right = span.start - shift, min(span.end, end) - shift
            if highlights and left <= highlights[-1][1]:
                left, right = highlights[-1][0], max(highlights.pop()[1], right)
            highlights.append((left, right))
    shown = ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
    return Snippet(shown, highlights, mark, worth)


def _spans(text: str, wanted: Sequence[Term]) -> list[_Span]:
    spans = []
    for words in terms.locate(text):
        stems = [stem for _, _, stem in words]
        spans += [
            _Span(words[place][0], words[place + len(form.stems) - 1][1], number, form.value)
            for number, term in enumerate(wanted)
            for form in term.forms
            for place in form.places(stems)
        ]
    return sorted(spans)


def _worth(spans: list[_Span], start: int) -> float:
    values: dict[int, float] = {}
    for span in spans:
        if start <= span.start <= start + SNIPPET_CHARACTERS - 2 * _LEAD:
            values[span.term] = max(span.value, values.get(span.term, 0))
    return sum(values.values())

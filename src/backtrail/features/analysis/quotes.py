"""Checking that a quote is in its document, and finding who said it and where."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from backtrail.features.analysis.documents.document import Document
from backtrail.features.analysis.results import Quotation

MAX_QUOTE_CHARACTERS = 2000
_CONTEXT_CHARACTERS = 240
# Anything shorter is found almost anywhere, so it counts only as all that a speaker said.
_SHORTEST_QUOTE = 6
_LOOKALIKES = ("'‘’‚′`\"“”„", "-‐‑‒–—")
_PATTERN_OF = {character: f"[{re.escape(group)}]" for group in _LOOKALIKES for character in group}
_EDGES = " \t\n\"'‘’“”„«».,;:!…。，"
# Scripts that put no space between words, so that a quote may start anywhere.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff]")
_GOES_ON = re.compile(r"\w|['’]t\b|(?<=\d)[.,]\d")
_JUST_BEFORE = re.compile(r"\w\Z|\d[.,]\Z")


class Quotes:
    """White space, cue boundaries, letter case and the style of quotation marks and dashes do not count."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self._by_key = {document.name: document for document in documents}
        self._by_key |= {document.id: document for document in documents}

    def find(self, quote: str, document_key: str | None) -> Quotation | None:
        """Look in the named document. Only a quote that names no known one is looked for in all of them."""
        named = self._by_key.get(document_key or "")
        found = (find_quote(document, quote) for document in ([named] if named else self._documents))
        return next(filter(None, found), None)


def find_quote(document: Document, quote: str, start: int = 0, end: int | None = None) -> Quotation | None:
    wanted = unicodedata.normalize("NFC", quote).strip(_EDGES)
    if len(wanted) > MAX_QUOTE_CHARACTERS or not any(map(str.isalnum, wanted)):
        return None
    text = document.text
    for first, last in _occurrences(text, wanted, start, len(text) if end is None else end):
        turn = document.turn_at(first)
        if turn:
            first = max(first, turn.start)
        if first >= last or _cuts_a_word(text, first, last):
            continue
        is_whole_turn = turn and text[turn.start : turn.end].strip(_EDGES) == text[first:last]
        if len(text[first:last].encode()) >= _SHORTEST_QUOTE or is_whole_turn:
            ending = quote.rstrip(" \"'’”")[-1:]
            return _source(document, first, last + (ending in ".!。" and text[last : last + 1] == ending))
    return None


def _occurrences(text: str, quote: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    if (exact := text.find(quote, start, end)) >= 0:
        yield exact, exact + len(quote)
    characters = "".join(quote.split())
    pattern = r"\s*".join(_PATTERN_OF.get(character) or re.escape(character) for character in characters)
    for found in re.compile(pattern, re.IGNORECASE).finditer(text, start, end):
        yield found.span()


def _cuts_a_word(text: str, first: int, last: int) -> bool:
    """`We can` is no quote from `We can't`, nor `costs 40` from `costs 40,000`."""

    def is_spaced(character: str) -> bool:
        return character.isalnum() and not _UNSPACED.match(character)

    before = _JUST_BEFORE.search(text, max(0, first - 2), first)
    after = _GOES_ON.match(text, last)
    return bool(
        (
            before
            and is_spaced(text[first])
            and is_spaced(before[0][0])
            and (len(before[0]) == 1 or text[first].isdigit())
        )
        or (after and is_spaced(text[last - 1]) and not _UNSPACED.match(after[0]))
    )


def _source(document: Document, first: int, last: int) -> Quotation:
    text, mark, turn = document.text, document.mark_at(first), document.turn_at(first)
    source = Quotation(
        document_id=document.id,
        document_name=document.name,
        excerpt=" ".join(text[first:last].split()),
        date=document.date,
        speaker=turn.speaker if turn else None,
        time=mark.time,
        offset=first,
        before=_before(text, first),
        after=_after(text, last),
    )
    setattr(source, document.unit, mark.position)
    return source


def _before(text: str, offset: int) -> str:
    if offset <= _CONTEXT_CHARACTERS:
        return text[:offset]
    context = text[offset - _CONTEXT_CHARACTERS : offset]
    _, line_break, whole_lines = context.partition("\n")
    return whole_lines if line_break else "…" + (context.partition(" ")[2] or context)


def _after(text: str, offset: int) -> str:
    context = text[offset : offset + _CONTEXT_CHARACTERS]
    if len(context) < _CONTEXT_CHARACTERS:
        return context
    whole_lines, line_break, _ = context.rpartition("\n")
    return whole_lines if line_break else (context.rpartition(" ")[0] or context) + "…"

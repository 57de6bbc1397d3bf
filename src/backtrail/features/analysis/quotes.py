"""Checking that a quote is in its document, and finding who said it and where."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from backtrail.base.regexes import regex
from backtrail.features.analysis.documents.document import Document
from backtrail.features.analysis.results import Quotation, QuoteFault
from backtrail.features.analysis.similarity import covers

MAX_QUOTE_CHARACTERS = 2000
_CONTEXT_CHARACTERS = 240
# Anything shorter is found almost anywhere, so it counts only as a whole turn, or after its speaker.
_SHORTEST_QUOTE = 6
_LOOKALIKES = ("'‘’‚′`\"“”„", "-‐‑‒–—")
_PATTERN_OF = {character: f"[{re.escape(group)}]" for group in _LOOKALIKES for character in group}
_EDGES = " \t\n\"'‘’“”„«».,;:!…。，"
# Scripts that put no space between words, so that a quote may start anywhere.
_UNSPACED = regex("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff]")
_GOES_ON = regex(r"\w|['’]t\b|(?<=\d)[.,]\d")
_JUST_BEFORE = regex(r"\w\Z|\d[.,]\Z")


class Quotes:
    """White space, cue boundaries, letter case and the style of quotation marks and dashes do not count."""

    def __init__(self, documents: Sequence[Document], *, in_header: bool) -> None:
        self._documents, self._in_header = documents, in_header
        self._by_key = {document.name: document for document in documents}
        self._by_key |= {document.id: document for document in documents}

    def find(self, quote: str, document_key: str | None) -> Quotation | None:
        found = (find_quote(each, quote, in_header=self._in_header) for each in self._meant(document_key))
        return next(filter(None, found), None)

    def fault(self, quote: str, document_key: str | None) -> QuoteFault:
        faults = (fault_of(each, quote) for each in self._meant(document_key))
        return next((fault for fault in faults if fault != "not found"), "not found")

    def _meant(self, document_key: str | None) -> Sequence[Document]:
        """Only a quote that names no known document is looked for in all of them."""
        named = self._by_key.get(document_key or "")
        return [named] if named else self._documents


def find_quote(
    document: Document, quote: str, start: int = 0, end: int | None = None, *, in_header: bool = False
) -> Quotation | None:
    """A header may answer a question, such as who was there, but it decides nothing."""
    for first, last, fault in _places(document, quote, start, end):
        if fault is None or (in_header and fault == "from the header"):
            ending = quote.rstrip(" \"'’”")[-1:]
            has_ending = ending in ".!。" and document.text[last : last + 1] == ending
            return _source(document, first, last + has_ending)
    return None


def fault_of(document: Document, quote: str) -> QuoteFault:
    """Why `find_quote` refused it."""
    return next((fault for _, _, fault in _places(document, quote, 0, None) if fault), "not found")


def is_correction(source: Quotation, first_quote: str, finding: str) -> bool:
    """Asked for a quote again, a model may give any real sentence for something that it invented."""
    return covers(source.excerpt, first_quote) or covers(source.excerpt, finding)


def _places(
    document: Document, quote: str, start: int, end: int | None
) -> Iterator[tuple[int, int, QuoteFault | None]]:
    wanted = unicodedata.normalize("NFC", quote).strip(_EDGES)
    if len(wanted) > MAX_QUOTE_CHARACTERS or not any(map(str.isalnum, wanted)):
        return
    text = document.text
    for first, last in _occurrences(text, wanted, start, len(text) if end is None else end):
        turn = document.turn_at(first)
        names_speaker = turn and first < turn.start
        if turn:
            first = max(first, turn.start)
        if first >= last or _cuts_a_word(text, first, last):
            continue
        is_whole_turn = turn and text[turn.start : turn.end].strip(_EDGES) == text[first:last]
        if len(text[first:last].encode()) < _SHORTEST_QUOTE and not (is_whole_turn or names_speaker):
            yield first, last, "too short"
        else:
            yield first, last, None if turn else "from the header"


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

"""Cutting a document into overlapping pieces that each fit one request."""

from collections.abc import Iterator

from msgspec import Struct

from backtrail.features.analysis.documents.document import Document

_OVERLAP = 0.12
_BREAKS = ("\n", ". ", "。", " ")


class Window(Struct):
    document: Document
    start: int
    end: int

    @property
    def text(self) -> str:
        """A window that opens in the middle of a turn still says who is speaking."""
        turn = self.document.turn_at(self.start)
        label = f"{turn.speaker}: " if turn and turn.speaker and self.start >= turn.start else ""
        return label + self.document.text[self.start : self.end]

    def halves(self) -> list["Window"]:
        size = len(self.document.text[self.start : self.end].encode())
        return list(cut_windows(self.document, size * 2 // 3, self.start, self.end))


def cut_windows(document: Document, size: int, start: int = 0, stop: int | None = None) -> Iterator[Window]:
    """`size` is in UTF-8 bytes, which follow tokens more closely than characters do."""
    text = document.text
    stop = len(text) if stop is None else stop
    while True:
        fitting = len(text[start : min(stop, start + size)].encode()[:size].decode(errors="ignore"))
        if start + fitting >= stop:
            yield Window(document, start, stop)
            return
        end = _break_before(text, start + fitting * 3 // 4, start + fitting)
        yield Window(document, start, end)
        overlap = int((end - start) * _OVERLAP)
        start = max(start + 1, _break_before(text, end - 2 * overlap, end - overlap))


def _break_before(text: str, earliest: int, latest: int) -> int:
    for mark in _BREAKS:
        if (found := text.rfind(mark, earliest, latest)) >= 0:
            return found + len(mark)
    return latest

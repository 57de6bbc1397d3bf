"""Packing consecutive texts into chunks small enough to rank and to embed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

CHUNK_CHARACTERS = 900
# A text that is cut runs on this far into the next chunk, so that a phrase across the cut is found.
OVERLAP_CHARACTERS = 80

_LEAST_ROOM = 300
_BREAKS = (("\n\n",), ("\n", ". ", "? ", "! ", "。"), (" ",))


class Piece(NamedTuple):
    """`turn` is 0 for text that belongs to no turn. `skip` characters are in earlier chunks already."""

    turn: int
    label: str
    text: str
    skip: int = 0


class Mark(NamedTuple):
    """Where in a chunk a piece begins."""

    offset: int
    turn: int
    label: str


class Chunk(NamedTuple):
    """Packing again from `skip` characters into the first piece gives this chunk and those after it."""

    text: str
    marks: list[Mark]
    skip: int


def pack(pieces: Iterable[Piece]) -> Iterator[Chunk]:
    text, skip = "", 0
    marks: list[Mark] = []
    for piece in pieces:
        start = piece.skip
        while (left := len(piece.text) - start) > 0:
            room = CHUNK_CHARACTERS - len(text)
            if marks and left > room and (left <= CHUNK_CHARACTERS or room < _LEAST_ROOM):
                yield Chunk(text[:-1], marks, skip)
                text, marks = "", []
                continue
            skip = skip if marks else start
            marks.append(Mark(len(text), piece.turn, piece.label))
            if left <= room:
                text += piece.text[start:] + "\n"
                break
            cut = _cut(piece.text, start + room // 2, start + room - OVERLAP_CHARACTERS)
            end = piece.text.rfind(" ", cut, cut + OVERLAP_CHARACTERS)
            yield Chunk(text + piece.text[start : end if end > 0 else cut + OVERLAP_CHARACTERS], marks, skip)
            text, marks, start = "", [], cut
    if marks:
        yield Chunk(text[:-1], marks, skip)


def split(text: str, marks: Sequence[Mark]) -> Iterator[tuple[Mark, str]]:
    """A chunk's pieces again."""
    ends = [mark.offset - 1 for mark in marks[1:]] + [len(text)]
    return ((mark, text[mark.offset : end]) for mark, end in zip(marks, ends, strict=True))


def _cut(text: str, earliest: int, latest: int) -> int:
    for marks in _BREAKS:
        found, mark = max((text.rfind(mark, earliest, latest), mark) for mark in marks)
        if found >= 0:
            return found + len(mark)
    return latest

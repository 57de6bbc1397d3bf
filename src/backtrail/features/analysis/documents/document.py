"""The one shape that every format is reduced to."""

import datetime
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct, field

from backtrail.base.scrub import Cleaner
from backtrail.features.analysis.documents.redaction import clean_with_offsets

Kind = Literal["file", "session", "note"]
Unit = Literal["line", "paragraph", "turn"]


class Cue(Struct, gc=False):
    """One line of a source. `position` counts its document's unit, from 1."""

    text: str
    position: int
    speaker: str | None = None
    seconds: int | None = None
    starts_paragraph: bool = False


class Transcript(Struct):
    """What a parser found. The header holds the title, date and attendees, which nobody said."""

    format: str
    cues: list[Cue]
    header: list[Cue] = field(default_factory=list)


class Speech(Struct, gc=False):
    """One speaker's unbroken turn: `text[start:end]` of its document, after the speaker's name."""

    speaker: str | None
    start: int
    end: int


class Mark(Struct, gc=False):
    """Where the text from `offset` onwards stands in the source."""

    offset: int
    position: int
    seconds: int | None

    @property
    def time(self) -> str | None:
        if self.seconds is None:
            return None
        minutes, seconds = divmod(self.seconds, 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


class Document(Struct, kw_only=True):
    """`text` is scrubbed, and is all that a model sees: the header, then `Speaker: words` for each turn.

    `origin` is a file's path, or the full id of a session or note.
    """

    id: str = ""
    name: str
    kind: Kind
    origin: str
    format: str
    unit: Unit = "line"
    date: datetime.date | None = None
    time_of_day: datetime.time | None = None
    date_note: str | None = None
    text: str
    turns: list[Speech]
    marks: list[Mark]

    def mark_at(self, offset: int) -> Mark:
        return self.marks[max(0, bisect_right(self.marks, offset, key=lambda mark: mark.offset) - 1)]

    def turn_at(self, offset: int) -> Speech | None:
        """The turn that holds an offset, its speaker's name included. None in the header."""
        index = bisect_right(self.turns, offset, key=lambda turn: turn.end)
        if index == len(self.turns):
            return None
        turn = self.turns[index]
        label = len(turn.speaker) + len(": ") if turn.speaker else 0
        return turn if offset >= turn.start - label else None

    def words(self, turn: Speech) -> str:
        return " ".join(self.text[turn.start : turn.end].split())


def assemble(
    transcript: Transcript, clean: Cleaner, *, name: str, kind: Kind, origin: str, unit: Unit = "line"
) -> Document:
    """Join each speaker's consecutive cues, since sentences span them."""
    text, turns, marks = _join(transcript.header, transcript.cues)
    # Joining can bring together a secret that cue boundaries or markup had split.
    cleaned, moved = clean_with_offsets(text, clean)
    if cleaned != text:
        names = {speaker: clean.optional(speaker) for speaker in {turn.speaker for turn in turns}}
        turns = [Speech(names[turn.speaker], moved(turn.start), moved(turn.end)) for turn in turns]
        marks = [Mark(moved(mark.offset), mark.position, mark.seconds) for mark in marks]
    return Document(
        name=" ".join(clean.path(name).split()),
        kind=kind,
        origin=clean.path(origin),
        format=transcript.format,
        unit=unit,
        text=cleaned,
        turns=turns,
        marks=marks,
    )


def _join(header: Sequence[Cue], cues: Iterable[Cue]) -> tuple[str, list[Speech], list[Mark]]:
    parts: list[str] = []
    turns: list[Speech] = []
    marks: list[Mark] = []
    length = 0

    def append(joint: str, cue: Cue) -> int:
        nonlocal length
        start = length + len(joint)
        marks.append(Mark(start, cue.position, cue.seconds))
        parts.append(joint + cue.text)
        length = start + len(cue.text)
        return start

    for cue in header:
        append("\n" if parts else "", cue)
    for cue in cues:
        if turns and turns[-1].speaker == cue.speaker:
            append("\n" if cue.starts_paragraph else " ", cue)
            turns[-1].end = length
        else:
            start = append(("\n" if parts else "") + (f"{cue.speaker}: " if cue.speaker else ""), cue)
            turns.append(Speech(cue.speaker, start, length))
    return "".join(parts), turns, marks


def in_date_order(documents: Iterable[Document]) -> list[Document]:
    """Oldest first and undated last, numbered `doc-1` onwards. Ties keep their order."""
    ordered = sorted(
        documents, key=lambda item: (item.date or datetime.date.max, item.time_of_day or datetime.time.min)
    )
    for number, document in enumerate(ordered, 1):
        document.id = f"doc-{number}"
    return ordered

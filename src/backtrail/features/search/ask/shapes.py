"""What `ask` returns. These are public shapes: fields are only ever added."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from backtrail.features.search.results import Hit


class Said(Struct, kw_only=True):
    """Part of one turn. `speaker` is "You", an agent's name, or the kind of text that nobody spoke."""

    turn: int | None
    speaker: str
    at: datetime | None
    text: str


class Retrieved(Hit, kw_only=True):
    """A passage that `[number]` cites. `text` is all of it, and `turns` are the turns that it spans.

    `said` has the same text by speaker: the match, then what followed it. `excerpt` is a line or two of that.
    """

    number: int
    text: str
    turns: list[int]
    at: datetime | None = None
    speakers: list[str] = field(default_factory=list)
    said: list[Said] = field(default_factory=list)
    excerpt: list[Said] = field(default_factory=list)


class Answer(Struct, kw_only=True):
    """With the outcome "passages" no model answered, and `answer` is the best passages in date order."""

    answer: str
    outcome: Literal["answered", "passages", "no_evidence"]
    written_by: str | None = None
    citations: list[Retrieved] = field(default_factory=list)
    dropped_citations: list[int] = field(default_factory=list)
    retrieved: list[Retrieved] = field(default_factory=list)
    mode: Literal["keyword", "hybrid"] = "keyword"
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    complete: bool = True
    model_notice: str | None = None

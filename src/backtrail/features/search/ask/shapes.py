"""What `ask` returns. These are public shapes: fields are only ever added."""

from typing import Literal

from msgspec import Struct, field

from backtrail.features.search.results import Hit


class Retrieved(Hit, kw_only=True):
    """A passage that `[number]` cites. `text` is all of it, and `turns` are the turns that it spans."""

    number: int
    text: str
    turns: list[int]


class Answer(Struct, kw_only=True):
    """With the outcome "passages" no model answered, and `answer` is the best passages, cited."""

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

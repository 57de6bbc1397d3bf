"""What a search returns. These are public shapes: fields are only ever added."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from backtrail.core.sessions.filters import Kind

Mode = Literal["auto", "keyword", "hybrid"]


class Hit(Struct, kw_only=True):
    """A session, or a note whose `id` is its path.

    `score` is from 0 to 1. `highlights` are (start, end) in code points of `snippet`. When the match is in a
    subagent, `turn` is where the parent started it. `semantic_only` means that no query word matched.
    `owner` is the teammate who shared the session.
    """

    kind: Kind
    id: str
    short_id: str
    title: str
    native_title: str | None = None
    project: str | None = None
    project_path: str | None = None
    source: str | None = None
    agent: str | None = None
    host: str | None = None
    owner: str | None = None
    updated_at: datetime | None = None
    pinned: bool = False
    archived: bool = False
    tags: list[str] = field(default_factory=list)
    score: float = 0
    semantic_score: float | None = None
    semantic_only: bool = False
    snippet: str = ""
    highlights: list[tuple[int, int]] = field(default_factory=list)
    turn: int | None = None
    matched_in: str = "title"
    subagent_id: str | None = None
    subagent_turn: int | None = None

    @property
    def full_id(self) -> str:
        return f"{self.source}:{self.id}" if self.source else self.id


class Results(Struct, kw_only=True):
    """One page of hits. `notices` say how the query was read, and why it ran on keywords alone."""

    hits: list[Hit]
    total: int
    mode: Literal["keyword", "hybrid"]
    notices: list[str]
    complete: bool


class NoteMatch(Struct, kw_only=True):
    """`keyword` is the share of the query's words in the note's best chunk, the rare ones counting more."""

    score: float
    keyword: float
    cosine: float | None
    passage: str

"""The recap's public shapes."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from backtrail.core.notes.projects import ProjectNote
from backtrail.model import Commit, Need, PlanStep, Session, Todo, UnknownMachine

Group = Literal["project", "session"]
# In the order in which cards appear. All but the last survive the limit.
Standing = Literal["waiting", "running", "todos", "stopped", "recent"]


class GitState(Struct, kw_only=True):
    """One working tree. `uncommitted_files` holds the first few of `uncommitted`."""

    path: str
    branch: str | None = None
    uncommitted: int = 0
    uncommitted_files: list[str] = field(default_factory=list)
    unpushed: int | None = None
    behind: int = 0
    problem: str | None = None


class StoryLine(Struct):
    label: str
    text: str


class Finding(Struct):
    """Something that the evidence shows and a summary would hide."""

    kind: Literal["tests_failed", "uncommitted_edits"]
    text: str
    session_id: str


class OlderTodos(Struct):
    """Open todos of work that came before the card's story."""

    session_id: str
    title: str
    updated_at: datetime | None
    todos: list[Todo]


class Card(Struct, kw_only=True):
    """`summary` is `story` as one text, unless the model named in `written_by` wrote it.

    The first session is the one that the story is about, and `git` is its working tree.
    `todos` are every session's, and `current_todos` those that belong to the story.
    """

    name: str
    path: str | None
    host: str | None
    standing: Standing
    updated_at: datetime | None
    git: GitState | None
    worktrees: list[GitState]
    summary: str
    story: list[StoryLine]
    next_step: str
    has_open_work: bool = False
    written_by: str | None = None
    evidence: list[Finding]
    todos: list[Todo]
    current_todos: list[Todo] = field(default_factory=list)
    older_todos: list[OlderTodos] = field(default_factory=list)
    plan_steps: list[PlanStep]
    commits: list[Commit] = field(default_factory=list)
    pull_requests: list[str] = field(default_factory=list)
    notes: list[ProjectNote] = field(default_factory=list)
    sessions: list[Session]
    more_sessions: int


class Recap(Struct, kw_only=True):
    """`page` is set once the file is written. `searched` and `advice` are filled when there are no cards."""

    page: str | None = None
    generated_at: datetime
    days: int
    group: Group
    waiting: list[Session]
    your_turn: list[Session]
    queue: list[Need] = field(default_factory=list)
    # The session of each need, in the same order.
    queue_sessions: list[Session] = field(default_factory=list)
    unknown: list[UnknownMachine] = field(default_factory=list)
    projects: list[Card]
    more_projects: int
    set_aside: int
    searched: list[str] = field(default_factory=list)
    advice: str | None = None
    # Sessions older than the window that have not been read yet.
    deferred: int = 0
    # Why no model wrote the cards, when none was asked for.
    model_notice: str | None = None
    warnings: list[str]
    complete: bool

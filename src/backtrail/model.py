"""The public shapes: what the Python API returns and `--json` prints. Fields are only ever added."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

Role = Literal["user", "assistant", "command", "tool"]
ToolKind = Literal["shell", "edit", "question", "plan", "subagent", "recall", "other"]
ToolStatus = Literal["ok", "failed"]
TodoStatus = Literal["open", "in_progress", "done", "cancelled"]
StepStatus = Literal["done", "outstanding", "unverified"]
LiveState = Literal["waiting", "working", "idle", "stale"]
SessionKind = Literal["main", "subagent", "scheduled", "review"]
# How the last turn stands. "unanswered" has only a prompt; "open" had begun and never finished.
Ending = Literal["finished", "unanswered", "open", "interrupted", "error", "limit"]
# The most urgent first.
NeedKind = Literal["approval", "answer", "limit", "restart", "review"]

DEFAULT_BRIEF_TOKENS = 3000


class Todo(Struct, frozen=True):
    """A work item that the agent itself reported."""

    text: str
    status: TodoStatus

    @property
    def is_open(self) -> bool:
        return self.status in ("open", "in_progress")


class PlanStep(Struct, frozen=True):
    """A step that backtrail inferred from a plan and checked against the files."""

    text: str
    status: StepStatus


class Live(Struct, kw_only=True):
    """What a running session is doing. `detail` is its pending command or question.

    `detached` means that it has no terminal. Only a `Status` sets `name_collides`.
    """

    state: LiveState
    reason: str | None = None
    since: datetime | None = None
    pid: int | None = None
    tool: str | None = None
    certain: bool = True
    detail: str | None = None
    detached: bool = False
    name_collides: bool = False


class Turn(Struct, kw_only=True):
    """One message or tool call. `number` starts at 1 and never changes."""

    number: int
    role: Role
    text: str
    at: datetime | None
    inherited: bool = False
    superseded: bool = False
    tool: str | None = None
    kind: ToolKind | None = None
    status: ToolStatus | None = None
    paths: list[str] = field(default_factory=list)
    output: str | None = None
    refused: bool = False


class Usage(Struct, kw_only=True):
    """`input` leaves out the cache. `cost` is in US dollars at list prices, without `unpriced_models`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None
    unpriced_models: list[str] = field(default_factory=list)


class Limit(Struct, kw_only=True):
    """How much of a usage window was used when an agent last said so."""

    source: str
    window_minutes: int
    used_percent: float
    resets_at: datetime | None
    seen_at: datetime


class Edit(Struct, kw_only=True):
    """One change to a file. `patch` is a unified diff, or None if it was not kept."""

    session_id: str
    turn: int
    path: str
    moved_from: str | None = None
    patch: str | None = None
    added: int = 0
    removed: int = 0
    superseded: bool = False
    at: datetime | None = None


class Commit(Struct, kw_only=True):
    """`certain` is False for one that printed no hash, and was inferred from the repository."""

    session_id: str
    turn: int
    hash: str
    subject: str
    branch: str | None = None
    certain: bool = True
    at: datetime | None = None


class PullRequest(Struct, kw_only=True):
    session_id: str
    url: str
    turn: int
    at: datetime | None = None


class Need(Struct, kw_only=True):
    """Why a session needs the user. `detail` is the tool and its command, or the question."""

    id: str
    source: str
    need: NeedKind
    short_id: str = ""
    agent: str = ""
    title: str = ""
    host: str | None = None
    project: str | None = None
    branch: str | None = None
    since: datetime | None = None
    detail: str | None = None
    certain: bool = True

    @property
    def full_id(self) -> str:
        return f"{self.source}:{self.id}"


class Session(Struct, kw_only=True):
    """One conversation with one agent. `host` is None on this machine."""

    id: str
    short_id: str
    source: str
    agent: str
    host: str | None = None
    title: str
    native_title: str | None = None
    cwd: str | None = None
    project: str | None = None
    project_path: str | None = None
    worktree: str | None = None
    branch: str | None = None
    source_path: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    message_count: int = 0
    stopped_mid_task: bool = False
    ending: Ending = "finished"
    kind: SessionKind = "main"
    archived: bool = False
    parent_id: str | None = None
    forked_from: str | None = None
    subagent_ids: list[str] = field(default_factory=list)
    resumable: bool = False
    resume_command: str | None = None
    open_command: str | None = None
    pinned: bool = False
    pin_note: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    live: Live | None = None
    usage: Usage | None = None
    continued_from: str | None = None
    continued_in: str | None = None
    owner: str | None = None

    @property
    def full_id(self) -> str:
        return f"{self.source}:{self.id}"


class SessionDetail(Session, kw_only=True):
    """A session with its conversation and work items."""

    turns: list[Turn]
    todos: list[Todo]
    plan: str | None
    plan_steps: list[PlanStep]
    files_edited: list[str]


class SessionList(Struct):
    """One page of sessions, and how many there are in all."""

    sessions: list[Session]
    total: int


class SessionTodo(Struct, kw_only=True):
    """An open todo of a running session."""

    session_id: str
    source: str
    text: str
    status: TodoStatus


class Collision(Struct, kw_only=True):
    """Running sessions that edited the file at `path`, or that their agent gave one `name`."""

    kind: Literal["file", "name"]
    session_ids: list[str]
    path: str | None = None
    worktree: str | None = None
    name: str | None = None


class UnknownMachine(Struct):
    """Another machine whose agents cannot be seen now. `seen_at` is when it last answered."""

    name: str
    seen_at: datetime | None
    problem: str | None


class Status(Struct):
    """What is running now. The session that has waited longest comes first."""

    sessions: list[Session]
    todos: list[SessionTodo]
    collisions: list[Collision]
    queue: list[Need] = field(default_factory=list)
    limits: list[Limit] = field(default_factory=list)
    unknown: list[UnknownMachine] = field(default_factory=list)


class Launch(Struct):
    """A program to start in a folder. `command` is the same as one line for a POSIX shell."""

    argv: list[str]
    cwd: str | None
    command: str


class Check(Struct):
    """One finding of `doctor`. A warning or failure carries its fix."""

    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    fix: str | None = None

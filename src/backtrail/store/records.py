"""What ingest hands to the store. All text in here is already clean."""

from typing import Any, Literal

from msgspec import Struct, field

from backtrail.model import Ending, Role, SessionKind, Todo, ToolKind, ToolStatus

FileChange = Literal["added", "modified", "deleted"]
# Set in a session's metadata once its conversation has gone back without its files.
REWIND_KEPT_FILES = "rewind_kept_files"


class SessionFacts(Struct, kw_only=True):
    """A session's state after the events read so far."""

    host: str | None = None
    kind: SessionKind = "main"
    archived: bool = False
    parent_id: str | None = None
    forked_from: str | None = None
    continued_from: str | None = None
    cwd: str | None = None
    branch: str | None = None
    agent_title: str | None = None
    user_title: str | None = None
    created_at: float | None = None
    updated_at: float | None = None
    ending: Ending = "finished"
    ending_detail: str | None = None
    pending_key: int | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    todos: list[Todo] = field(default_factory=list)
    plan: str | None = None
    plan_position: int = 0


class NewTurn(Struct, array_like=True, gc=False):
    key: int
    position: int
    role: Role
    text: str
    at: float | None
    tool: str | None = None
    kind: ToolKind | None = None
    paths: tuple[str, ...] = ()
    status: ToolStatus | None = None
    superseded: bool = False
    refused: bool = False


class Outcome(Struct, array_like=True, gc=False):
    """The result of a call that an earlier batch stored."""

    key: int
    status: ToolStatus | None
    paths: tuple[str, ...]
    refused: bool


class NewEdit(Struct, array_like=True, gc=False):
    key: int
    turn_key: int
    path: str
    moved_from: str | None
    change: FileChange
    added: int
    removed: int
    hunks: bytes | None


class NewCommit(Struct, array_like=True, gc=False):
    key: int
    turn_key: int
    hash: str
    subject: str
    branch: str | None


class NewPullRequest(Struct, array_like=True, gc=False):
    key: int
    turn_key: int
    url: str


class NewRequest(Struct, array_like=True, gc=False):
    key: int
    turn_key: int | None
    at: float | None
    model: str
    input: int
    output: int
    cache_read: int
    cache_write: int
    long_cache_write: int


class NewLimit(Struct, array_like=True, gc=False):
    window_minutes: int
    used_percent: float
    resets_at: float | None
    seen_at: float


class Work(Struct):
    """What a batch did besides talking. Each is by its key, and limits by their window."""

    edits: dict[int, NewEdit] = field(default_factory=dict)
    commits: dict[int, NewCommit] = field(default_factory=dict)
    pull_requests: dict[int, NewPullRequest] = field(default_factory=dict)
    requests: dict[int, NewRequest] = field(default_factory=dict)
    limits: dict[int, NewLimit] = field(default_factory=dict)


class OutputBlock(Struct, array_like=True):
    keys: list[int]
    data: bytes


class Checkpoint(Struct, kw_only=True):
    """`version` names the parser and reducer that wrote `state`."""

    path: str
    fingerprint: str
    version: str
    modified: float
    watched: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)
    state: bytes | None = None


class Batch(Struct, kw_only=True):
    """One read of one session, committed as a whole with its checkpoint.

    `all_keys` is set when a read from the start has reached the end: stored turns that are not in
    it have vanished from the source. `is_partial` is set until then.
    """

    source: str
    id: str
    source_path: str
    facts: SessionFacts
    turns: list[NewTurn]
    outcomes: list[Outcome]
    retracted: list[int]
    blocks: list[OutputBlock]
    work: Work
    inherited_count: int
    # The keys of copied turns that were withdrawn since, which `inherited_count` no longer covers.
    inherited_keys: list[int] = field(default_factory=list)
    all_keys: list[int] | None
    is_partial: bool
    checkpoint: Checkpoint

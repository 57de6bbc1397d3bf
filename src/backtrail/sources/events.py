"""What a source says about a session. Text goes in raw; ingest cleans it.

Times are epoch seconds. A `key` is the agent's own id for a message. It keeps the turn's number
stable when the file is rewritten, and a key that comes twice counts once. Without one, the turn
is known by its text and time.
"""

from typing import Any, Literal

from msgspec import Struct, field

from backtrail.model import SessionKind, Todo, ToolKind


class Continued(Struct):
    """Comes first when a read picks up from its mark. Otherwise the events are the whole session."""


class Facts(Struct, kw_only=True):
    """Facts about the session. The first `cwd` and the last of every other value count.

    `continued_from` is the session that planned the work which this one carries out.
    """

    cwd: str | None = None
    branch: str | None = None
    host: str | None = None
    created_at: float | None = None
    updated_at: float | None = None
    kind: SessionKind | None = None
    archived: bool | None = None
    parent_id: str | None = None
    forked_from: str | None = None
    continued_from: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


class Prompt(Struct):
    """What a person typed to the model. `queued` marks one typed while the agent was working."""

    text: str
    at: float | None = None
    key: str | None = None
    queued: bool = False


class Command(Struct):
    """A slash command or `!` line."""

    text: str
    at: float | None = None
    key: str | None = None


class Reply(Struct):
    """The model's text. Parts with one `message_id` are joined; `final` is False if more must follow."""

    text: str
    at: float | None = None
    key: str | None = None
    message_id: str | None = None
    final: bool = True


class Aside(Struct):
    """Text worth keeping that is neither prompt nor reply, such as a recap. It changes no state."""

    name: str
    text: str
    at: float | None = None
    key: str | None = None


class FileChanged(Struct):
    """A call succeeded in changing a file. Give the agent's unified diff, or else the text before and after.

    Those two may be parts of the file, which begin at `first_line`. `before` is None for a new file, and
    `after` for a deleted one. With none of the three, only the path is known.
    """

    call_id: str
    path: str
    patch: str | None = None
    before: str | None = None
    after: str | None = None
    moved_from: str | None = None
    first_line: int = 1


class ToolCall(Struct):
    """`text` is the command, question or target. An edit's `paths` may be relative to the cwd.

    `changes` are what its arguments ask for. They count once it succeeds, unless a `FileChanged` comes first.
    A call of the kind "plan" has the whole plan as its text.
    """

    call_id: str
    name: str
    kind: ToolKind = "other"
    text: str = ""
    at: float | None = None
    paths: tuple[str, ...] = ()
    changes: tuple[FileChanged, ...] = ()


class ToolResult(Struct):
    """`ok` is None while the outcome is unknown; another result may follow. `paths` replaces the call's.

    `refused` means that the person turned the call down before it ran. Stopping a running one is not that.
    `printed_by` is an earlier call, still running, whose output this one fetched.
    """

    call_id: str
    ok: bool | None
    output: str = ""
    at: float | None = None
    paths: tuple[str, ...] = ()
    refused: bool = False
    printed_by: str | None = None


class Committed(Struct):
    """Needed only where the call's output lacks git's own `[branch hash] subject` line."""

    call_id: str
    hash: str
    subject: str = ""
    branch: str | None = None


class PullRequestOpened(Struct):
    """Without a `call_id`, it belongs to the latest turn."""

    url: str
    call_id: str | None = None


class TokensUsed(Struct, kw_only=True):
    """One request to a model. Of several events with one `key`, the last counts.

    `input` leaves out the cache, and `output` takes in reasoning. `long_cache_write` is the part of
    `cache_write` that is kept for an hour, which costs more.
    """

    key: str
    model: str = ""
    at: float | None = None
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    long_cache_write: int = 0


class LimitSeen(Struct, kw_only=True):
    """How much of one of the account's usage windows was used at that time."""

    window_minutes: int
    used_percent: float
    at: float
    resets_at: float | None = None


class TodoList(Struct):
    """The agent's whole current list."""

    todos: list[Todo]


class Title(Struct):
    """`by_user` only where the files show that a person chose it."""

    text: str
    by_user: bool = False


class Plan(Struct):
    """The current plan, in Markdown."""

    text: str


class TurnEnded(Struct):
    """The agent stopped. `detail` is its error message, if any."""

    outcome: Literal["finished", "interrupted", "error", "limit"] = "finished"
    detail: str | None = None
    at: float | None = None
    key: str | None = None


class Inherited(Struct):
    """Every turn so far was copied from another session."""


class Retraction(Struct):
    """Withdraw the turn with `key`, or the last `prompts` prompts, and everything after."""

    key: str | None = None
    prompts: int = 0


class Follows(Struct):
    """The turns from here on follow `place`, which is a digest. `by` is the agent's id for what comes next.

    If something else followed that place before, the conversation has gone back there, and the turns since
    are withdrawn. Unlike after a `Retraction`, the files that they edited still count as edited.
    """

    place: int
    by: str


Event = (
    Continued
    | Facts
    | Prompt
    | Command
    | Reply
    | Aside
    | ToolCall
    | ToolResult
    | FileChanged
    | Committed
    | PullRequestOpened
    | TokensUsed
    | LimitSeen
    | TodoList
    | Title
    | Plan
    | TurnEnded
    | Inherited
    | Retraction
    | Follows
)

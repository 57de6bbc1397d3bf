"""The log, as `--json` prints it."""

from datetime import date, datetime
from typing import Literal

from msgspec import Struct, field

from backtrail.model import Commit, PullRequest, Usage


class LoggedSession(Struct, kw_only=True):
    """`recorded` is False if its edits, commits and tokens are not known."""

    id: str
    short_id: str
    source: str
    agent: str
    title: str
    recorded: bool


class Request(Struct, kw_only=True):
    """Something that the user asked for."""

    session_id: str
    turn: int
    at: datetime | None
    text: str


class OpenItem(Struct, kw_only=True):
    """What a session left: a todo, a question to the user, or a turn that it did not finish."""

    session_id: str
    kind: Literal["todo", "question", "stopped"]
    text: str


class ProjectDay(Struct, kw_only=True):
    """One branch of one project on one day. `open` is from the sessions whose last day this was.

    `host` is the other machine that the project is on, unless it has a clone on this one.
    """

    name: str
    host: str | None = None
    path: str | None
    branch: str | None
    sessions: list[LoggedSession] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    pull_requests: list[PullRequest] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    open: list[OpenItem] = field(default_factory=list)
    usage: Usage | None = None

    @property
    def label(self) -> str:
        return f"{self.host}:{self.name}" if self.host else self.name


class Day(Struct):
    date: date
    projects: list[ProjectDay]


class Log(Struct):
    """The newest day first."""

    days: list[Day]

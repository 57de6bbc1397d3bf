"""What every tool shares: a workspace for the call, and fitting a reply into its budget."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, TypeVar

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from backtrail.base.scrub import repair
from backtrail.base.text.tokens import BYTES_PER_TOKEN, estimate_tokens
from backtrail.core.workspace import Freshness, Workspace
from backtrail.errors import BacktrailError
from backtrail.features.memory.quoting import defuse, quote

T = TypeVar("T")

DEFAULT_BUDGET = 4000
# Clients give up on a call after a minute, so a first index is spread over several calls.
_FRESHNESS = Freshness(wait=7.5, budget=15)
# For the notice, any warnings and the line that says how to get more.
FRAME_TOKENS = 250

# Clients cut a tool's output at about 10,000 tokens.
Budget = Annotated[int, Field(ge=500, le=9000, description="The most tokens to reply with.")]
Limit = Annotated[int, Field(ge=1, le=100)]
Offset = Annotated[int, Field(ge=0, le=10**9)]
Team = Annotated[bool, Field(description="Use the sessions that teammates share, not the user's own.")]


@contextmanager
def call_workspace() -> Iterator[Workspace]:
    """A new one for each call: calls run in threads, and the settings or the store may have changed."""
    try:
        with Workspace(freshness=_FRESHNESS) as workspace:
            yield workspace
    except (BacktrailError, OSError) as error:
        raise ToolError(repair(str(error))) from error


def page_of(
    workspace: Workspace,
    entries: Sequence[str],
    offset: int,
    total: int,
    budget: int,
    none: str,
    gap: str = "\n\n",
) -> str:
    """`entries` are those from `offset` on. `none` is the answer if there are none at all."""
    room = budget - FRAME_TOKENS
    page = [head(entry, room) for entry in fitting(map(defuse, entries), room, lambda entry: entry + gap)]
    reached = offset + len(page)
    if not page:
        return quoted_reply(workspace, [], f"There are only {total}. Lower the offset." if total else none)
    more = f"There are {total - reached} more. Call again with offset={reached}." if reached < total else ""
    return quoted_reply(workspace, [gap.join(page)], more)


def quoted_reply(workspace: Workspace, entries: Sequence[str], ending: str) -> str:
    unread = "" if workspace.complete else "Some sessions are not read yet; a later call covers more."
    quoted = quote("\n\n".join(entries)) if entries else ""
    return "\n".join(filter(None, (quoted, ending, unread, warning_line(workspace))))


def fitting(items: Iterable[T], tokens: int, render: Callable[[T], str]) -> list[T]:
    """The leading items that fit, and the first in any case, so that paging always moves on."""
    kept: list[T] = []
    for item in items:
        tokens -= estimate_tokens(render(item))
        if tokens < 0 and kept:
            break
        kept.append(item)
    return kept


def head(text: str, tokens: int, render: Callable[[str], str] = str) -> str:
    """The longest start of a text that fits."""
    low, high = 0, min(len(text), max(tokens, 0) * BYTES_PER_TOKEN)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if estimate_tokens(render(text[:middle])) <= tokens else (low, middle - 1)
    return text[:low]


def warning_line(workspace: Workspace) -> str:
    return head(" ".join(workspace.warnings), FRAME_TOKENS // 3)

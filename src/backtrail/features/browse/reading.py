"""Reading a session: whole, from a turn, or around one."""

from msgspec import structs

from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe_fully
from backtrail.core.sessions.lookup import find_session
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError, NotFound
from backtrail.features.usage.spending import session_usage
from backtrail.model import SessionDetail, Turn
from backtrail.store import turns as stored
from backtrail.store.sessions import SessionRow


def read_session(
    workspace: Workspace,
    session_id: str,
    first: int | None = None,
    *,
    tools: bool = False,
    superseded: bool = False,
    around: int | None = None,
) -> SessionDetail:
    """From the turn numbered `first`, which is given with its output even if it was superseded.

    With `around`, only that turn and so many on either side of it.
    """
    if around is not None and (not first or around < 0):
        raise InputError("A window needs a turn and a size of 0 or more, as in --turn 40 --around 5.")
    workspace.ensure_fresh()
    row, signals = find_session(workspace, session_id), live_signals(workspace)
    detail = describe_fully(workspace, row, signals, superseded=True, with_output=tools or bool(first))
    detail.usage = session_usage(workspace, row)
    turns = [turn for turn in detail.turns if superseded or not turn.superseded or turn.number == first]
    if first:
        place = next((place for place, turn in enumerate(turns) if turn.number == first), None)
        if place is None:
            last = max((turn.number for turn in detail.turns), default=0)
            raise NotFound(f"Session {detail.short_id} has no turn {first}. Its last is {last}.")
        turns = turns[place:] if around is None else turns[max(0, place - around) : place + around + 1]
    detail.turns = [
        turn if tools or turn.number == first else structs.replace(turn, output=None) for turn in turns
    ]
    return detail


def last_exchange(workspace: Workspace, row: SessionRow) -> list[Turn]:
    """The last prompt and the last reply, in the order in which they came."""
    store = workspace.store
    last = stored.last_turns(store, row.pk, "user", limit=1) + stored.last_turns(
        store, row.pk, "assistant", limit=1
    )
    return sorted(last, key=lambda turn: stored.offset_of(store, row.pk, turn.number))


def around(
    workspace: Workspace, row: SessionRow, number: int, before: int, after: int
) -> tuple[list[Turn], list[Turn]]:
    """Up to `before` turns that precede the turn with this number; and that turn with up to `after` more."""
    place = stored.offset_of(workspace.store, row.pk, number)
    start = max(0, place - before)
    turns = stored.load_turns(workspace.store, row.pk, offset=start, limit=place - start + 1 + after)
    return turns[: place - start], turns[place - start :]

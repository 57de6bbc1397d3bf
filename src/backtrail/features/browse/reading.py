"""Reading a session: whole, from a turn, or a window at a time."""

from msgspec import Struct, structs

from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe, describe_fully
from backtrail.core.sessions.lookup import find_session
from backtrail.core.sessions.plan_steps import check_plan
from backtrail.core.workspace import Workspace
from backtrail.errors import NotFound
from backtrail.model import PlanStep, Session, SessionDetail, Turn
from backtrail.store import turns as stored
from backtrail.store import web_queries
from backtrail.store.sessions import SessionRow, WorkItems, children, work_items

# A longer message is cut short unless the address points at it.
LONG_MESSAGE = 12_000

_WINDOW_CHARACTERS = 80_000
_SCANNED_AT_ONCE = 20_000


def read_session(
    workspace: Workspace,
    session_id: str,
    first: int | None = None,
    *,
    tools: bool = False,
    superseded: bool = False,
) -> SessionDetail:
    """From the turn numbered `first`, which is given with its output even if it was superseded."""
    workspace.ensure_fresh()
    row, signals = find_session(workspace, session_id), live_signals(workspace)
    detail = describe_fully(workspace, row, signals, superseded=True, with_output=tools or bool(first))
    numbers = [turn.number for turn in detail.turns]
    if first and first not in numbers:
        raise NotFound(
            f"Session {detail.short_id} has no turn {first}. Its last is {max(numbers, default=0)}."
        )
    detail.turns = [
        turn if tools or turn.number == first else structs.replace(turn, output=None)
        for turn in detail.turns[numbers.index(first) if first else 0 :]
        if superseded or not turn.superseded or turn.number == first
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


class Overview(Struct):
    session: Session
    subagents: list[Session]
    work: WorkItems
    plan_steps: list[PlanStep]
    files: list[str]


class Window(Struct):
    """The turns from place `start` on, among `total`. Places count from 0."""

    turns: list[Turn]
    start: int
    total: int

    @property
    def end(self) -> int:
        return self.start + len(self.turns)


class Conversation:
    """A session that is read a part at a time, since it may have a hundred thousand turns."""

    def __init__(
        self, workspace: Workspace, session_id: str, *, superseded: bool = False, focus: int | None = None
    ) -> None:
        self._workspace, self._row = workspace, find_session(workspace, session_id)
        self._store, self._session = workspace.store, self._row.pk
        outline = web_queries.outline(self._store, self._session)
        self.rewound = sum(is_superseded for _, is_superseded in outline)
        self.shows_superseded = superseded or (focus, True) in outline
        self.numbers = [
            number for number, is_superseded in outline if self.shows_superseded or not is_superseded
        ]

    def session(self) -> Session:
        """As stored, with no look at what is running."""
        return describe(self._workspace, [self._row], {})[0]

    def overview(self) -> Overview:
        workspace, row = self._workspace, self._row
        family = [row, *reversed(children(self._store, row))]
        session, *subagents = describe(workspace, family, live_signals(workspace))
        work = work_items(self._store, row.pk)
        files = stored.files_edited(self._store, row.pk)
        return Overview(session, subagents, work, check_plan(workspace, row, work), files)

    def output(self, number: int) -> str:
        return stored.output_of(self._store, self._session, number)

    def window(self, anchor: int, before: int, after: int) -> Window:
        """The turn at place `anchor`, and as many on either side as are quick to show."""
        total = len(self.numbers)
        anchor = max(0, min(anchor, total - 1))
        start = max(0, anchor - before)
        loaded = self._load(start, anchor - start + 1 + after)
        earlier = _fitting(loaded[: anchor - start][::-1], _WINDOW_CHARACTERS // (3 if after else 1))[::-1]
        return Window(
            earlier + _fitting(loaded[anchor - start :], _WINDOW_CHARACTERS), anchor - len(earlier), total
        )

    def containing(self, text: str) -> list[int]:
        """The numbers of the turns whose words or output hold this text, in any case."""
        wanted = text.casefold()
        return [
            turn.number
            for start in range(0, len(self.numbers), _SCANNED_AT_ONCE)
            for turn in self._load(start, _SCANNED_AT_ONCE, with_output=True)
            if wanted in turn.text.casefold() or wanted in (turn.output or "").casefold()
        ]

    def _load(self, offset: int, limit: int, *, with_output: bool = False) -> list[Turn]:
        return stored.load_turns(
            self._store,
            self._session,
            superseded=self.shows_superseded,
            with_output=with_output,
            offset=offset,
            limit=limit,
        )


def _fitting(turns: list[Turn], characters: int) -> list[Turn]:
    for place, turn in enumerate(turns):
        if (characters := characters - min(len(turn.text), LONG_MESSAGE)) < 0:
            return turns[:place]
    return turns

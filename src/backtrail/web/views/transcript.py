"""A session's page. It holds a window of turns, and fetches more as the reader scrolls."""

from msgspec import Struct
from starlette.responses import Response

from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.plan_steps import check_plan
from backtrail.model import Turn
from backtrail.store import turns as stored
from backtrail.store import web_queries
from backtrail.store.database import Store
from backtrail.store.sessions import children, work_items
from backtrail.web.calls import Call

# A longer message is cut short unless the address points at it.
LONG_MESSAGE = 12_000

_WINDOW_TURNS = 100
_WINDOW_CHARACTERS = 80_000
_TURNS_BEFORE_FOCUS = 12
_SCANNED_AT_ONCE = 20_000


class Window(Struct):
    """The turns from place `start` on, among `total`. Places count from 0."""

    turns: list[Turn]
    start: int
    total: int

    @property
    def end(self) -> int:
        return self.start + len(self.turns)


class Conversation:
    def __init__(self, store: Store, session: int, *, superseded: bool, focus: int | None = None) -> None:
        outline = web_queries.outline(store, session)
        self.rewound = sum(is_superseded for _, is_superseded in outline)
        self.shows_superseded = superseded or (focus, True) in outline
        self.numbers = [
            number for number, is_superseded in outline if self.shows_superseded or not is_superseded
        ]
        self._store, self._session = store, session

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


def session(call: Call) -> Response:
    workspace, given, row = call.workspace, call.given, call.row()
    store, wanted, find = workspace.store, given.text("turn"), given.text("find")
    focus = None if wanted == "last" else given.number("turn")
    conversation = Conversation(store, row.pk, superseded=given.switch("superseded"), focus=focus)
    described, *subagents = describe(workspace, [row, *children(store, row)[::-1]], live_signals(workspace))
    matches = conversation.containing(find) if find else []
    focus = focus or next(iter(matches), None)
    at_end = not focus and (wanted == "last" or (not find and described.live is not None))
    if focus in conversation.numbers:
        window = conversation.window(
            conversation.numbers.index(focus or 0), _TURNS_BEFORE_FOCUS, _WINDOW_TURNS
        )
    elif at_end:
        window = conversation.window(len(conversation.numbers), _WINDOW_TURNS, 0)
    else:
        window = conversation.window(0, 0, _WINDOW_TURNS)
    items = work_items(store, row.pk)
    return call.page(
        "session.html",
        session=described,
        subagents=subagents,
        conversation=conversation,
        window=window,
        focus=focus,
        focus_output=stored.output_of(store, row.pk, focus) if focus else "",
        at_end=at_end,
        matches=matches,
        work=items,
        plan_steps=check_plan(workspace, row, items),
        files=stored.files_edited(store, row.pk),
        long_message=LONG_MESSAGE,
    )


def turns(call: Call) -> Response:
    """More of the transcript: from place `start` on, or up to place `end`."""
    workspace, row = call.workspace, call.row()
    conversation = Conversation(workspace.store, row.pk, superseded=call.given.switch("superseded"))
    if end := call.given.number("end"):
        window = conversation.window(end - 1, _WINDOW_TURNS, 0)
    else:
        window = conversation.window(call.given.number("start", least=0) or 0, 0, _WINDOW_TURNS)
    return call.page(
        "turns.html",
        session=describe(workspace, [row], {})[0],
        conversation=conversation,
        window=window,
        focus=None,
        long_message=LONG_MESSAGE,
    )


def output(call: Call) -> Response:
    text = stored.output_of(call.workspace.store, call.row().pk, call.given.number("turn") or 0)
    return Response(text, media_type="text/plain")

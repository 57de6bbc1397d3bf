"""A session for the web reader: what stands beside it, and its turns a window at a time."""

from collections.abc import Collection
from functools import cached_property

from msgspec import Struct

from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.changes import Changes, session_changes
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.lookup import find_session
from backtrail.core.sessions.plan_steps import check_plan
from backtrail.core.workspace import Workspace
from backtrail.features.browse.finding import Found, turns_containing
from backtrail.features.browse.subagents import Delegation, delegations
from backtrail.features.usage.spending import session_usage
from backtrail.model import Edit, PlanStep, Session, Turn
from backtrail.store import turns as stored
from backtrail.store import web_queries
from backtrail.store.sessions import SessionRow, WorkItems, session_by_id, work_items
from backtrail.store.work import load_edits

# A longer message is cut short unless it is unfolded.
LONG_MESSAGE = 12_000

_WINDOW_CHARACTERS = 80_000


class Overview(Struct, kw_only=True):
    """`changes` has no diffs. It and `files` cover the subagents."""

    session: Session
    subagents: list[Session]
    continued_from: Session | None
    continued_in: Session | None
    work: WorkItems
    plan_steps: list[PlanStep]
    changes: Changes
    files: list[str]


class Entry(Struct):
    """A turn with what it led to. Its output and diffs are there only if it `is_unfolded`."""

    turn: Turn
    place: int
    is_unfolded: bool
    edits: list[Edit]
    subagents: list[SessionRow]


class Window(Struct):
    """The turns from place `start` on, among `total`. Places count from 0."""

    entries: list[Entry]
    start: int
    total: int

    @property
    def end(self) -> int:
        return self.start + len(self.entries)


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
        self.places = {number: place for place, number in enumerate(self.numbers)}

    def session(self) -> Session:
        """As stored, with no look at what is running."""
        return describe(self._workspace, [self._row], {})[0]

    def overview(self) -> Overview:
        workspace, row = self._workspace, self._row
        family = [row, *(each.row for each in self._delegations)]
        session, *subagents = describe(workspace, family, live_signals(workspace))
        session.usage = session_usage(workspace, row)
        work = work_items(self._store, row.pk)
        changes = session_changes(workspace, row, with_patch=False)
        files = [path for member in family for path in stored.files_edited(self._store, member.pk)]
        return Overview(
            session=session,
            subagents=subagents,
            continued_from=self._linked(session.continued_from),
            continued_in=self._linked(session.continued_in),
            work=work,
            plan_steps=check_plan(workspace, row, work),
            changes=changes,
            files=list(dict.fromkeys([*(file.path for file in changes.files), *files])),
        )

    def output(self, number: int) -> str:
        return stored.output_of(self._store, self._session, number)

    def window(self, anchor: int, before: int, after: int, unfolded: Collection[int] = ()) -> Window:
        """The turn at place `anchor`, and as many on either side as are quick to show."""
        total = len(self.numbers)
        anchor = max(0, min(anchor, total - 1))
        start = max(0, anchor - before)
        loaded = self._load(start, anchor - start + 1 + after)
        earlier = _fitting(loaded[: anchor - start][::-1], _WINDOW_CHARACTERS // (3 if after else 1))[::-1]
        turns = earlier + _fitting(loaded[anchor - start :], _WINDOW_CHARACTERS)
        return Window(self._entries(turns, unfolded), anchor - len(earlier), total)

    def only(self, numbers: Collection[int], unfolded: Collection[int]) -> list[Entry]:
        places = [self.places[number] for number in numbers if number in self.places]
        return self._entries([turn for place in places for turn in self._load(place, 1)], unfolded)

    def containing(self, text: str) -> list[int]:
        """The numbers of the turns that hold this text, or that started a subagent whose turns do."""
        own = turns_containing(self._store, self._row, text, superseded=self.shows_superseded)
        found = {each.turn.number for each in own}
        for row, turn in self._delegations:
            if turn and turn not in found and any(turns_containing(self._store, row, text)):
                found.add(turn)
        return [number for number in self.numbers if number in found]

    def found_in_subagents(self, number: int, text: str) -> list[tuple[SessionRow, list[Found]]]:
        """The turns that hold this text, in each subagent that the turn with this number started."""
        rows = [row for row, turn in self._delegations if turn == number]
        return [(row, found) for row in rows if (found := list(turns_containing(self._store, row, text)))]

    @cached_property
    def _delegations(self) -> list[Delegation]:
        """One whose start is not known goes with the first turn."""
        first = next(iter(self.numbers), None)
        return [Delegation(row, turn or first) for row, turn in delegations(self._store, self._row)]

    def _linked(self, session_id: str | None) -> Session | None:
        row = session_by_id(self._store, self._row.source, session_id) if session_id else None
        return describe(self._workspace, [row], {})[0] if row else None

    def _entries(self, turns: list[Turn], unfolded: Collection[int]) -> list[Entry]:
        entries = {
            turn.number: Entry(turn, self.places[turn.number], turn.number in unfolded, [], [])
            for turn in turns
            if turn.number in self.places  # the agent may have written since the outline was read
        }
        opened = [entry for entry in entries.values() if entry.is_unfolded]
        for entry in opened:
            entry.turn.output = self.output(entry.turn.number)
        for edit in load_edits(self._store, [self._session], with_patch=bool(opened)):
            if edit.turn in entries:
                entries[edit.turn].edits.append(edit)
        for row, number in self._delegations:
            if number is not None and number in entries:
                entries[number].subagents.append(row)
        return list(entries.values())

    def _load(self, offset: int, limit: int) -> list[Turn]:
        return stored.load_turns(
            self._store, self._session, superseded=self.shows_superseded, offset=offset, limit=limit
        )


def _fitting(turns: list[Turn], characters: int) -> list[Turn]:
    for place, turn in enumerate(turns):
        if (characters := characters - min(len(turn.text), LONG_MESSAGE)) < 0:
            return turns[:place]
    return turns

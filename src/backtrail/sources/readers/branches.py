"""Conversations that went back and took another way. What was left behind is kept, as superseded."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, field, json, structs

from backtrail.sources.base import Reading
from backtrail.sources.events import (
    Aside,
    Command,
    Event,
    Facts,
    FileChanged,
    Prompt,
    Reply,
    Retraction,
    Title,
    TokensUsed,
    ToolCall,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.jsonl import Translator, read_objects
from backtrail.sources.readers.values import digest, text

Json = dict[str, Any]

_MOST_OPEN_CALLS = 128


def withdrawn(events: Iterable[Event]) -> Iterator[Event]:
    """The turns among `events`, and then their retraction. Their edits were made and their tokens spent."""
    first = None
    for event in events:
        if isinstance(event, TurnEnded) and event.detail and event.key:
            event = Aside("error", event.detail, event.at, event.key)
        first = first or _turn_key(event)
        if isinstance(
            event, Prompt | Command | Reply | Aside | ToolCall | ToolResult | FileChanged | TokensUsed
        ):
            yield event
    if first:
        yield Retraction(first)


def _turn_key(event: Event) -> str | None:
    if isinstance(event, ToolCall):
        return event.call_id
    return event.key if isinstance(event, Prompt | Command | Reply | Aside) and event.text.strip() else None


class TreeState(Struct):
    """Ids are digests. `leaf` is the last record when the tree was surveyed, until it is reached."""

    last: int = 0
    leaf: int = 0
    abandoned: set[int] = field(default_factory=set)
    # Providers may reuse a call's id, so a call goes by its record too: pairs of (id, record).
    open_calls: list[tuple[int, int]] = field(default_factory=list)


S = TypeVar("S", bound=TreeState)


class TreeTranslator(Translator[Json, S]):
    """An append-only file whose records name a parent. The conversation is the chain to the last one.

    While each record follows the one before, a grown file is read from its mark. One that does not
    has the tree surveyed and the file read again.
    """

    decoder = json.Decoder(Json)
    id_field: str
    parent_field: str

    @abstractmethod
    def record_events(self, record: Json) -> Iterable[Event]: ...

    def is_node(self, record: Json) -> bool:
        return bool(text(record.get(self.id_field))) and self.parent_field in record

    def events(self, path: str | Path) -> Iterator[Event]:
        reading = self.reading
        self._survey: tuple[int, set[int]] | None = None
        self._has_jumped = False
        events = list(super().events(path))
        if self._has_jumped:
            self._survey, self._has_jumped = self._find_abandoned(path), False
            reading.mark, reading.more, reading.skipped = None, False, Counter()
            events = list(super().events(path))
        if self._has_jumped:  # it branched again since the survey; that change brings another read
            reading.mark, reading.more = None, False
        return iter(events)

    def translate(self, record: Json) -> Iterable[Event]:
        state = self.state
        if self._survey:
            (state.leaf, state.abandoned), self._survey = self._survey, None
        if not self.is_node(record):
            return self._with_unique_calls(record, digest(str(record.get("timestamp"))), False)
        own, parent = self._link(record)
        if state.last not in (0, own, parent) and not state.leaf:
            self._has_jumped = True
        state.last, state.leaf = own, 0 if own == state.leaf else state.leaf
        return self._with_unique_calls(record, own, own in state.abandoned)

    def _with_unique_calls(self, record: Json, own: int, is_abandoned: bool) -> Iterator[Event]:
        state, events = self.state, []
        for event in self.record_events(record):
            if isinstance(event, ToolCall):
                state.open_calls = [*state.open_calls, (digest(event.call_id), own)][-_MOST_OPEN_CALLS:]
                event = structs.replace(event, call_id=f"{own}/{event.call_id}")
            elif isinstance(event, ToolResult | FileChanged):
                wanted = digest(event.call_id)
                caller = next((by for call, by in reversed(state.open_calls) if call == wanted), None)
                if caller is None or is_abandoned != (caller in state.abandoned):
                    continue
                event = structs.replace(event, call_id=f"{caller}/{event.call_id}")
            elif isinstance(event, TurnEnded):
                event = structs.replace(event, key=f"{own}/ending")
            events.append(event)
        if is_abandoned:
            # A name and a folder belong to the file, whichever branch they were given on.
            yield from (event for event in events if isinstance(event, Title | Facts))
        yield from withdrawn(events) if is_abandoned else events

    def _link(self, record: Json) -> tuple[int, int]:
        parent = text(record[self.parent_field])
        return digest(record[self.id_field]), digest(parent) if parent else 0

    def _find_abandoned(self, path: str | Path) -> tuple[int, set[int]]:
        parents: dict[int, int] = {}
        leaf = 0
        for record in filter(self.is_node, read_objects(path, Reading())):
            own, parent = self._link(record)
            if own not in parents:
                # A parent lost with a damaged line must not cut off all that came before.
                parents[own] = parent if not parent or parent in parents else leaf
            leaf = own
        node = leaf
        while node:
            node = parents.pop(node)
        return leaf, set(parents)

"""A session's `store.db`: a tree of blobs, of which only those under the latest root are current."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import apsw

from backtrail.model import Todo, TodoStatus
from backtrail.sources.agents.cursor_cli.protobuf import Message
from backtrail.sources.base import Reading
from backtrail.sources.events import Command, Event, Plan, Prompt, Reply, TodoList
from backtrail.sources.readers.jsonl import MAX_LINE_BYTES, TOO_LONG
from backtrail.sources.readers.records import BROKEN, decode_embedded
from backtrail.sources.readers.values import context_metadata, mapping, moment, text

_MOST_BLOBS = 200_000
_REF_BYTES = 32
_TODO_STATUSES: dict[int | None, TodoStatus] = {2: "in_progress", 3: "done", 4: "cancelled"}

# The root's fields.
_MESSAGES, _TODOS, _PENDING_CALLS, _TOKENS, _PLAN, _TURNS, _WORKSPACES = 1, 3, 4, 5, 7, 8, 9
_SUMMARIES = (6, 11, 13)


class Blobs:
    """`reading` counts what is missing or too large."""

    def __init__(self, connection: apsw.Connection, reading: Reading) -> None:
        self._connection, self._reading, self._loaded = connection, reading, 0
        self.meta = _meta(connection)
        root_id = text(self.meta.get("latestRootBlobId"))
        self.root = Message(self._load(root_id) if root_id else b"")

    @property
    def is_compacted(self) -> bool:
        return any(self.root.content(number) for number in _SUMMARIES)

    def workspace_uris(self) -> list[str]:
        return [uri.decode("utf-8", "replace") for uri in self.root.repeated(_WORKSPACES)]

    def context(self) -> dict[str, float]:
        tokens = Message(self.root.content(_TOKENS))
        return context_metadata(tokens.number(1), tokens.number(2))

    def messages(self) -> Iterator[dict[str, Any]]:
        """What the model sees now, then any call that has not finished."""
        for ref in self.root.repeated(_MESSAGES):
            if content := self._follow(ref):
                if message := mapping(decode_embedded(content)):
                    yield message
                else:
                    self._reading.skip(BROKEN)
        yield from filter(None, (mapping(decode_embedded(c)) for c in self.root.repeated(_PENDING_CALLS)))

    def work_items(self) -> Iterator[Event]:
        items = [Message(self._follow(ref)) for ref in self.root.repeated(_TODOS)]
        if found := [Todo(i.text(2), _TODO_STATUSES.get(i.number(3), "open")) for i in items if i.text(2)]:
            yield TodoList(found)
        yield Plan(self._child(self.root, _PLAN).text(1))

    def turns(self) -> Iterator[Event]:
        """Prompts and replies from the start, compacted ones included. Tool calls have no known shape."""
        for ref in self.root.repeated(_TURNS):
            turn = Message(self._follow(ref))
            if 2 in turn:
                if command := self._child(Message(turn.content(2)), 1).text(1):
                    yield Command(f"!{command}")
                continue
            exchange = Message(turn.content(1))
            prompt = self._child(exchange, 1)
            if not prompt.number(5):  # else Cursor wrote it
                whole = self._follow(prompt.content(18)).decode("utf-8", "replace")
                yield Prompt(whole or prompt.text(1), moment(prompt.number(25)))
            for step in exchange.repeated(2):
                yield Reply(Message(Message(self._follow(step)).content(1)).text(1))

    def _child(self, parent: Message, number: int) -> Message:
        return Message(self._follow(parent.content(number)))

    def _follow(self, value: bytes) -> bytes:
        """The blob that a reference names. Older builds put the value itself there."""
        return self._load(value.hex()) if len(value) == _REF_BYTES else value

    def _load(self, blob_id: str) -> bytes:
        self._loaded += 1
        if self._loaded > _MOST_BLOBS:
            self._reading.skip(f"past the first {_MOST_BLOBS:,} blobs")
            return b""
        row: Any = self._connection.execute(
            "SELECT CASE WHEN octet_length(data) <= ? THEN CAST(data AS BLOB) END FROM blobs WHERE id = ?",
            (MAX_LINE_BYTES, blob_id),
        ).fetchone()
        if row is None or row[0] is None:
            self._reading.skip(TOO_LONG if row else "missing from the store")
            return b""
        return bytes(row[0])


def _meta(connection: apsw.Connection) -> dict[str, Any]:
    value = connection.execute("SELECT CAST(value AS BLOB) FROM meta WHERE key = '0'").get or b""
    with suppress(ValueError):  # it may be plain JSON instead
        value = bytes.fromhex(value.decode("ascii"))
    return mapping(decode_embedded(value))

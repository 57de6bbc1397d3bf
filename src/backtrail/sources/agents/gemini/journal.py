"""Replaying a Gemini CLI chat file into the conversation as the person saw it."""

from collections.abc import Iterator
from typing import Any

from backtrail.errors import SourceError
from backtrail.sources.base import Reading
from backtrail.sources.readers.files import read_side_text
from backtrail.sources.readers.genai import spoken_parts
from backtrail.sources.readers.jsonl import read_objects
from backtrail.sources.readers.records import BadRecord, decode_any, unknown_type
from backtrail.sources.readers.values import mapping, mappings, text

Json = dict[str, Any]

_MAX_DOCUMENT_BYTES = 256 << 20
_SUMMARY_ACCEPTED = ["Got it. Thanks for the additional context!"]
_MESSAGE_TYPES = ("user", "gemini", "info", "warning", "error")
_MESSAGE_FIELDS = ("id", "type", "timestamp", "displayContent", "model", "toolCalls", "tokens")


def records(path: str, reading: Reading) -> Iterator[Json]:
    """A journal's lines, or the older single document as if it were a journal."""
    if path.endswith(".jsonl"):
        yield from read_objects(path, reading)
        return
    try:
        document = mapping(decode_any(read_side_text(path, _MAX_DOCUMENT_BYTES) or ""))
    except BadRecord:
        raise SourceError("it is not whole JSON. Restore the file or move it away.") from None
    yield {name: value for name, value in document.items() if name != "messages"}
    yield from mappings(document.get("messages"))


def is_cancellation(message: Json) -> bool:
    return message.get("type") == "info" and "".join(message["content"]).startswith("Request cancelled")


def is_placeholder(message: Json) -> bool:
    """A reply that the client made up, to close a turn that was cut off."""
    said = "".join(message["content"])
    return not message.get("model") and not message.get("toolCalls") and said[:1] + said[-1:] == "[]"


class Journal:
    """`messages` holds all that was ever written, in order, by id.

    `undone` are those that the person took back. `copies` are those that compression made: it puts a
    summary and copies in the place of the originals, which are the ones worth keeping.
    """

    def __init__(self, reading: Reading) -> None:
        self.header: Json = {}
        self.messages: dict[str, Json] = {}
        self.undone: set[str] = set()
        self.copies: set[str] = set()
        self._reading = reading
        # New messages since the chat was last opened, for as long as they may be compression's.
        self._since_opening: list[str] | None = None
        self._just_removed: set[str] = set()

    def apply(self, record: Json) -> None:
        if "$rewindTo" in record:
            self._rewind(text(record["$rewindTo"]))
        elif "$patch" in record:
            self._patch(mapping(record["$patch"]))
        elif "$set" in record:
            self._set(mapping(record["$set"]))
        elif record.get("type") in _MESSAGE_TYPES:
            self._put(record)
        elif kind := text(record.get("type")):
            self._reading.skip(unknown_type(kind))
        elif "sessionId" in record or "projectHash" in record:
            self._set(record)
            self._since_opening = None
        else:
            operation = next((name for name in record if name.startswith("$")), None)
            self._reading.skip(unknown_type(operation))

    def _put(self, message: Json) -> str:
        key = text(message.get("id")) or f"#{len(self.messages)}"
        if message.get("model"):
            self._since_opening = None
        elif self._since_opening is not None and key not in self.messages:
            self._since_opening.append(key)
        kept = {name: message[name] for name in _MESSAGE_FIELDS if name in message}
        self.messages[key] = kept | {"content": spoken_parts(message.get("content"))}
        self.undone.discard(key)
        if message.get("type") == "error" or is_cancellation(self.messages[key]):
            # The client hides a failed turn from the model. It still happened, and is what to carry on from.
            self.undone -= self._just_removed
        self._just_removed = set()
        return key

    def _set(self, values: Json) -> None:
        self.header |= {name: value for name, value in values.items() if name != "messages"}
        if "sessionId" in values:
            self._since_opening = []
        if isinstance(values.get("messages"), list):
            before = set(self.messages)
            listed = [self._put(message) for message in mappings(values["messages"])]
            added = [key for key in listed if key not in before]
            if before and any(self.messages[key]["content"] == _SUMMARY_ACCEPTED for key in added):
                self.copies.update(added)
            else:
                self._remove(before - set(listed))
                self._reorder(listed)
            self._since_opening = None

    def _patch(self, patch: Json) -> None:
        for update in (patch, *mappings(patch.get("updates"))):
            if message := self.messages.get(text(update.get("id"))):
                _update(message, update)
        removed, added = set(_ids(patch.get("removeIds"))), self._since_opening or []
        has_made_up_reply = any(
            message.get("type") == "gemini" and not is_placeholder(message)
            for message in map(self.messages.__getitem__, added)
        )
        if removed and has_made_up_reply and removed.isdisjoint(added):
            self.copies.update(added)
        else:
            self._remove(removed)
            self._reorder(_ids(patch.get("orderIds")))
        self._since_opening = None

    def _remove(self, keys: set[str]) -> None:
        """Notices stay: every resume removes them, only because the model never saw them."""
        spoken = {key for key in keys if self.messages.get(key, {}).get("type") in ("user", "gemini")}
        self._just_removed |= spoken - self.undone
        self.undone |= spoken

    def _rewind(self, target: str) -> None:
        order = list(self.messages)
        self.undone.update(order[order.index(target) :] if target in self.messages else order)
        self._since_opening = None

    def _reorder(self, wanted: list[str]) -> None:
        """The named messages change places with each other; the rest stay where they are."""
        named = dict.fromkeys(key for key in wanted if key in self.messages)
        if named:
            in_turn = iter(named)
            order = [next(in_turn) if key in named else key for key in self.messages]
            self.messages = {key: self.messages[key] for key in order}


def _ids(value: Any) -> list[str]:
    return list(map(text, value)) if isinstance(value, list) else []


def _update(message: Json, update: Json) -> None:
    if "content" in update:
        message["content"] = spoken_parts(update["content"])
    results = {text(call.get("id")): call.get("result") for call in mappings(update.get("toolCalls"))}
    for call in mappings(message.get("toolCalls")):
        call["result"] = results.get(text(call.get("id"))) or call.get("result")

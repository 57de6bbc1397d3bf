"""A conversation's messages, which Cursor calls bubbles, as events."""

from collections.abc import Iterator
from typing import Any

import apsw

from backtrail.sources.agents.cursor import rows
from backtrail.sources.agents.cursor.rows import Json
from backtrail.sources.base import Reading
from backtrail.sources.events import (
    Aside,
    Event,
    Facts,
    FileChanged,
    Prompt,
    Reply,
    ToolCall,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.cursor_common.tools import ToolCalls, tool_kind
from backtrail.sources.readers.records import BadRecord, decode_embedded
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import failure, result_events
from backtrail.sources.readers.values import integer, mapping, mappings, moment, text

_USER, _ASSISTANT = 1, 2
_TIMINGS = ("clientRpcSendTime", "clientSettleTime", "clientEndTime")
# Smaller timings count from the start of the program.
_EARLIEST_MILLISECONDS = 1e12


class Bubbles:
    """`whole` counts the messages of which more than a preview was found."""

    def __init__(self, connection: apsw.Connection | None, conversation: str, composer: Json) -> None:
        self.reading = Reading()
        self.whole = 0
        self._connection, self._conversation, self._composer = connection, conversation, composer
        self._calls = ToolCalls()
        self._run: str | None = None
        self._is_awaiting = False
        self._model = text(mapping(composer.get("modelConfig")).get("modelName"))
        self.events = [*self._messages(), *self._ending()]

    def _messages(self) -> Iterator[Event]:
        inline = mappings(self._composer.get("conversation"))
        self.whole += len(inline)
        for position, listed in enumerate(
            inline or mappings(self._composer.get("fullConversationHeadersOnly"))
        ):
            if bubble := listed if inline else self._find(listed):
                key = text(bubble.get("bubbleId")) or f"{self._conversation}/{position}"
                yield from self._translate(bubble, key)

    def _find(self, header: Json) -> Json | None:
        bubble_id, problem = text(header.get("bubbleId")), "listed but missing"
        try:
            key = f"bubbleId:{self._conversation}:{bubble_id}"
            found = rows.record(self._connection, key) if self._connection else None
        except BadRecord as error:
            found, problem = None, str(error)
        if found := found or mapping(mapping(self._composer.get("conversationMap")).get(bubble_id)):
            self.whole += 1
            return header | found
        self.reading.skip(problem)
        preview = text(mapping(header.get("grouping")).get("textPreview"))
        return header | {"text": preview} if preview else None

    def _translate(self, bubble: Json, key: str) -> Iterator[Event]:
        said, at = text(bubble.get("text")), _time(bubble)
        if model := text(mapping(bubble.get("modelInfo")).get("modelName")):
            self._model = model
            yield Facts(metadata={"model": model})
        if bubble.get("type") == _USER:
            self._run, self._is_awaiting = None, True
            if bubble.get("isSimulatedMsg") is True:  # Cursor wrote it, to wake the agent
                yield Aside("notification", said, at, key)
            else:
                yield Prompt(said or ("[image]" if bubble.get("images") else ""), at, key)
        elif bubble.get("type") == _ASSISTANT:
            yield from self._answer(bubble, said, at, key)
        else:
            self.reading.skip(f"of unknown type {str(bubble.get('type'))[:40]}")

    def _answer(self, bubble: Json, said: str, at: float | None, key: str) -> Iterator[Event]:
        yield Facts(updated_at=at)
        if said.strip() and not bubble.get("isThought"):
            # Text bubbles with no tool call between them are one reply.
            self._run, self._is_awaiting = self._run or key, False
            yield Reply(said, at, key, self._run, final=not is_generating(self._composer))
        tool = mapping(bubble.get("toolFormerData"))
        if name := text(tool.get("name")):
            self._run, self._is_awaiting = None, tool.get("status") == "loading"
            raw = decode_embedded(tool.get("rawArgs"))
            arguments = mapping(raw) | mapping(decode_embedded(tool.get("params")))
            events = list(self._calls.events(key, name, arguments or raw, at))
            yield from events
            if not self._is_awaiting:
                yield from result_events(_result(key, name, tool), None, self._changes(events[-1], tool))
        yield tokens_used(key, self._model, at, bubble.get("tokenCount"), ("inputTokens", "outputTokens"))
        if error := mapping(bubble.get("errorDetails")):
            yield failure(text(error.get("message")) or text(error.get("title")), at)

    def _changes(self, call: Event, tool: Json) -> Iterator[FileChanged]:
        """A newer result names rows that hold the whole file before and after."""
        if self._connection and isinstance(call, ToolCall) and len(call.paths) == 1:
            outcome = mapping(decode_embedded(tool.get("result")))
            names = [text(outcome.get(field)) for field in ("beforeContentId", "afterContentId")]
            before, after = (rows.file_content(self._connection, name) for name in names)
            if after is not None and (before is not None or not names[0]):
                yield FileChanged(call.call_id, call.paths[0], before=before, after=after)

    def _ending(self) -> Iterator[Event]:
        status = self._composer.get("status")
        if is_generating(self._composer) or not self.whole:
            return
        if status == "aborted":
            yield TurnEnded("interrupted")
        elif status == "completed" and not self._is_awaiting:
            yield TurnEnded()


def is_generating(composer: Json) -> bool:
    """Whether a turn was under way at the last save."""
    return bool(composer.get("unfinishedRunAt") or composer.get("generatingBubbleIds"))


def _time(bubble: Json) -> float | None:
    timings = (mapping(bubble.get("timingInfo")).get(name) for name in _TIMINGS)
    absolute = (t for t in timings if isinstance(t, int | float) and t > _EARLIEST_MILLISECONDS)
    return moment(bubble.get("createdAt")) or moment(next(absolute, None))


def _result(key: str, name: str, tool: Json) -> ToolResult:
    kind = tool_kind(name)
    # Other results are whole files and search listings, which are not kept.
    outcome: Any = decode_embedded(tool.get("result")) if kind != "other" else None
    fields = mapping(outcome)
    is_refused = tool.get("userDecision") == "rejected" or fields.get("rejected") is True
    has_failed = (
        tool.get("status") in ("error", "cancelled")
        or mapping(tool.get("additionalData")).get("status") == "error"
        or is_refused
        or bool(integer(fields.get("exitCodeV2")) or integer(fields.get("exitCode")))
    )
    error = decode_embedded(tool.get("error"))
    reason = text(error) or text(mapping(error).get("clientVisibleErrorMessage"))
    output = text(fields.get("output")) or text(outcome) or reason
    if kind == "question" and not output:
        output = text(tool.get("result"))
    output = "" if kind == "edit" and not has_failed else output
    return ToolResult(key, not has_failed, output, refused=is_refused)

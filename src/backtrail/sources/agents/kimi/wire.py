"""Kimi's `wire.jsonl`, as Kimi Code writes it and as the Python client did."""

import re
from collections.abc import Iterator

from msgspec import Struct, json

from backtrail.base.regexes import regex
from backtrail.model import ToolKind
from backtrail.sources.base import Reading
from backtrail.sources.events import (
    Command,
    Event,
    Facts,
    Inherited,
    Prompt,
    Reply,
    Retraction,
    TodoList,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.documents import Json
from backtrail.sources.readers.jsonl import Translator, read_objects
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import CallIds, call_events, failure, result_events
from backtrail.sources.readers.values import block_text, digest, integer, mapping, moment, nested, text, todos
from backtrail.sources.readers.wrappers import Wrappers, tag_text

_KINDS: dict[str, ToolKind] = {
    "Bash": "shell",
    "Shell": "shell",
    "Edit": "edit",
    "Write": "edit",
    "StrReplaceFile": "edit",
    "WriteFile": "edit",
    "AskUserQuestion": "question",
    "ExitPlanMode": "plan",
    "Agent": "subagent",
    "Task": "subagent",
}
_TOKEN_FIELDS = ("inputOther", "output", "inputCacheRead", "inputCacheCreation")
_OLDER_TOKEN_FIELDS = ("input_other", "output", "input_cache_read", "input_cache_creation")
_INJECTED = Wrappers(("system", "system-reminder", "git-context"))
_REFUSAL = regex(
    r'Tool "[^"\n]*" was not run because the user rejected the approval request\.'
    r"(?: Reason: (.*?)(?: Try a different approach — .*)?\Z)?"
    r"|The tool call is rejected by the user\.(?: User feedback: (.*))?",
    re.DOTALL,
)


class State(Struct):
    has_begun: bool = False
    has_turns: bool = False
    model: str = ""


class Wire(Translator[Json, State]):
    """The file has the conversation twice, and this reads the copy that is written as it happens.

    A migrated session begins with bare messages, for which `older_wire` is the fuller record.
    """

    decoder = json.Decoder(Json)
    state_type = State

    def __init__(
        self,
        reading: Reading,
        session_id: str,
        facts: Facts,
        older_wire: str | None,
        copied_until: float | None,
    ) -> None:
        super().__init__(reading)
        self._id, self._facts = session_id, facts
        self._older_wire, self._copied_until = older_wire, copied_until
        self._has_given_facts = False

    def translate(self, record: Json) -> Iterator[Event]:
        state, at = self.state, moment(record.get("time"))
        if not self._has_given_facts:
            self._has_given_facts = True
            yield self._facts
        if self._older_wire and not state.has_begun:
            yield from older_events(self._older_wire, self._id, self.reading)
        state.has_begun = True
        yield from self._record_events(record, at)
        if at and at < (self._copied_until or 0):
            yield Inherited()

    def _record_events(self, record: Json, at: float | None) -> Iterator[Event]:
        state = self.state
        match record.get("type"):
            case "turn.prompt" | "turn.steer" as kind:
                state.has_turns = True
                if nested(record, "origin.kind") == "user" or self._facts.parent_id:
                    said = _INJECTED.strip(block_text(record.get("input")))
                    yield Prompt(said, at, text(record.get("promptId")), queued=kind == "turn.steer")
            case "context.append_loop_event":
                yield from _step_events(mapping(record.get("event")), at)
            case "context.append_message" if nested(record, "message.origin.kind") == "shell_command":
                if line := tag_text(block_text(nested(record, "message.content")), "bash-input"):
                    yield Command(f"!{line}", at)
            case "context.append_message" if not state.has_turns and not self._older_wire:
                yield from _bare_message(mapping(record.get("message")), at)
            case "profile.bind":
                yield Facts(cwd=text(nested(record, "environmentDisclosure.cwd")))
            case "llm.request" if model := text(record.get("model")):
                state.model = model
                yield Facts(metadata={"model": model})
            case "usage.record":  # its own `model` is only the user's alias for one
                key, model = f"{at}/{digest(repr(record))}", state.model or text(record.get("model"))
                yield tokens_used(key, model, at, record.get("usage"), _TOKEN_FIELDS)
            case "tools.update_store" if record.get("key") == "todo":
                yield TodoList(todos(record.get("value"), "title"))
            case "context.undo":
                yield Retraction(prompts=integer(record.get("count")) or 0)
            case "turn.ended" if record.get("reason") == "failed":
                yield failure(text(nested(record, "error.message")), at, nested(record, "error.code"))
            case "turn.ended":
                yield TurnEnded("finished" if record.get("reason") == "completed" else "interrupted", at=at)


def _step_events(event: Json, at: float | None) -> Iterator[Event]:
    kind, key = event.get("type"), text(event.get("uuid"))
    if kind == "content.part" and nested(event, "part.type") == "text":
        yield Reply(text(nested(event, "part.text")), at, key, text(event.get("stepUuid")), final=False)
    elif kind == "tool.call":
        call_id = key or text(event.get("toolCallId"))
        yield from call_events(call_id, text(event.get("name")), event.get("args"), at, _KINDS)
    elif kind == "tool.result":
        call_id = text(event.get("parentUuid")) or text(event.get("toolCallId"))
        ok, output = nested(event, "result.isError") is not True, block_text(nested(event, "result.output"))
        yield from result_events(ToolResult(call_id, ok, output, at), _REFUSAL)


def _bare_message(message: Json, at: float | None) -> Iterator[Event]:
    said = block_text(message.get("content"))
    if message.get("role") == "assistant":
        yield Reply(said, at)
    elif message.get("role") == "user" and nested(message, "origin.kind") in (None, "user"):
        yield Prompt(_INJECTED.strip(said), at)


def older_events(path: str, session_id: str, reading: Reading) -> Iterator[Event]:
    ids = CallIds()
    for kind, payload, at in _older_messages(path, reading):
        if kind in ("TurnBegin", "SteerInput"):
            yield Prompt(
                _INJECTED.strip(block_text(payload.get("user_input"))), at, queued=kind == "SteerInput"
            )
        elif kind == "ContentPart":
            yield Reply(text(payload.get("text")), at)
        elif kind == "ToolCall":
            name, arguments = text(nested(payload, "function.name")), nested(payload, "function.arguments")
            yield from call_events(ids.new(payload.get("id")), name, arguments, at, _KINDS)
        elif kind == "ToolResult":
            value = mapping(payload.get("return_value"))
            output = block_text(value.get("output")) or text(value.get("message"))
            result = ToolResult(
                ids.latest(payload.get("tool_call_id")), not value.get("is_error"), output, at
            )
            yield from result_events(result, _REFUSAL)
        elif kind == "StatusUpdate":
            yield tokens_used(f"{session_id}/{at}", "", at, payload.get("token_usage"), _OLDER_TOKEN_FIELDS)
        elif kind in ("StepInterrupted", "TurnEnd"):
            yield TurnEnded("finished" if kind == "TurnEnd" else "interrupted", at=at)


def _older_messages(path: str, reading: Reading) -> list[tuple[str, Json, float | None]]:
    """With the streamed pieces of a text, or of a call's arguments, joined."""
    messages: list[tuple[str, Json, float | None]] = []
    function: Json = {}
    for record in read_objects(path, reading):
        kind, payload = text(nested(record, "message.type")), mapping(nested(record, "message.payload"))
        if kind == "ToolCallPart":
            function["arguments"] = text(function.get("arguments")) + text(payload.get("arguments_part"))
        elif kind == "ContentPart" and messages and messages[-1][0] == kind:
            messages[-1][1]["text"] = text(messages[-1][1].get("text")) + text(payload.get("text"))
        else:
            function = mapping(payload.get("function")) if kind == "ToolCall" else function
            messages.append((kind, payload, moment(record.get("timestamp"))))
    return messages

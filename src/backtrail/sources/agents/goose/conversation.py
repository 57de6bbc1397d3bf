"""Goose's messages as events."""

import re
from collections.abc import Iterator

from backtrail.base.regexes import regex
from backtrail.model import ToolKind
from backtrail.sources.events import Command, Event, Prompt, Reply, ToolResult, TurnEnded
from backtrail.sources.readers.documents import Json
from backtrail.sources.readers.tool_calls import CallIds, call_events, failure, result_events
from backtrail.sources.readers.values import (
    block_text,
    digest,
    integer,
    mapping,
    mappings,
    moment,
    nested,
    text,
)
from backtrail.sources.readers.wrappers import Wrappers

_KINDS: dict[str, ToolKind] = {
    "shell": "shell",
    "edit": "edit",
    "write": "edit",
    "text_editor": "edit",
    "delegate": "subagent",
    "subagent": "subagent",
}
_INJECTED = Wrappers(("turn-context", "info-msg"))
_COMMAND = regex(r"/[\w-]+(?:\s|\Z)")
_REFUSAL = regex(r"The user has declined to run this tool")
_CANCELLED = "Tool call cancelled by user"
_REQUEST_FAILED = regex(r"Ran into this error: (.*?)\.?(?:\n\nPlease retry.*)?\Z", re.DOTALL)


def conversation_events(messages: list[Json]) -> Iterator[Event]:
    ids, follows_command = CallIds(), False
    for message in messages:
        if nested(message, "metadata.userVisible") is False:
            continue
        at, key = moment(message.get("created")), text(message.get("id"))
        blocks = mappings(message.get("content"))
        said = block_text([block for block in blocks if block.get("type") == "text"])
        # The model sees neither a command nor the client's answer to it.
        is_aside = nested(message, "metadata.agentVisible") is False
        is_command = message.get("role") == "user" and is_aside and bool(_COMMAND.match(said))
        if is_command:
            yield Command(said, at, key)
        elif message.get("role") == "user":
            yield Prompt(_INJECTED.strip(said), at, key)
        elif not (follows_command and is_aside):
            yield from _reply(said, blocks, ids, at, key)
        follows_command = is_command
        for block in blocks:
            if block.get("type") == "toolResponse":
                yield from _result(ids.latest(block.get("id")), mapping(block.get("toolResult")), at)


def _reply(said: str, blocks: list[Json], ids: CallIds, at: float | None, key: str) -> Iterator[Event]:
    calls = [block for block in blocks if block.get("type") == "toolRequest"]
    if failed := _REQUEST_FAILED.match(said):
        yield failure(failed[1], at)
    else:
        # The pieces of one streamed reply share its id.
        yield Reply(said, at, key and f"{key}/{digest(said)}", key, final=not calls)
    for call in calls:
        arguments = mapping(nested(call, "toolCall.value.arguments"))
        name = text(nested(call, "toolCall.value.name")).removeprefix("developer__")
        kinds = {} if name == "text_editor" and arguments.get("command") == "view" else _KINDS
        yield from call_events(ids.new(call.get("id")), name, arguments, at, kinds)


def _result(call_id: str, outcome: Json, at: float | None) -> Iterator[Event]:
    """An older `value` is the list of contents, with the output twice: for the model and for the person."""
    value = outcome.get("value")
    parts = dict.fromkeys(text(part.get("text")) for part in mappings(mapping(value).get("content", value)))
    output = "\n".join(parts) or text(outcome.get("error"))
    has_failed = nested(value, "isError") is True or integer(nested(value, "structuredContent.exit_code"))
    ok = outcome.get("status") == "success" and not has_failed and not _REFUSAL.match(output)
    yield from result_events(ToolResult(call_id, ok, output, at), _REFUSAL)
    if _CANCELLED in text(outcome.get("error")):
        yield TurnEnded("interrupted", at=at)

"""An `agent-transcripts` file, as JSON Lines or in the older text form. It has no tool results."""

import re
from collections.abc import Iterator
from typing import Any

from backtrail.base.regexes import regex
from backtrail.sources.base import Reading
from backtrail.sources.events import Event, Prompt, Reply, ToolResult, TurnEnded
from backtrail.sources.readers.cursor_common.messages import reply_text, sent_at, typed_text
from backtrail.sources.readers.cursor_common.tools import ToolCalls, tool_kind
from backtrail.sources.readers.files import read_side_text
from backtrail.sources.readers.jsonl import MAX_LINE_BYTES, read_objects
from backtrail.sources.readers.records import unknown_type
from backtrail.sources.readers.tool_calls import failure
from backtrail.sources.readers.values import block_text, mapping, mappings, text

Json = dict[str, Any]

_SPEAKER = regex(r"^(user|assistant):[ \t]*$", re.MULTILINE)
_BLOCK = regex(r"^\[(Thinking|Tool call|Tool result)\](.*)((?:\n(?:[ \t].*)?$)*)", re.MULTILINE)
_ARGUMENT = regex(r"^[ \t]{1,4}(\w+)(?:: ?|=)(.*)", re.MULTILINE)


def transcript_events(path: str, conversation: str, reading: Reading) -> Iterator[Event]:
    calls, marks_ends, is_answered = ToolCalls(), False, False
    records = read_objects(path, reading) if path.endswith(".jsonl") else _text_records(path)
    for number, record in enumerate(records):
        content = mapping(record.get("message")).get("content") or record.get("content")
        match text(record.get("role")) or text(record.get("type")):
            case "user":
                said = block_text(content)
                if typed := typed_text(said):
                    is_answered = False
                    yield Prompt(typed, sent_at(said))
            case "assistant":
                is_answered = True
                yield from _answer(content, f"{conversation}/{number}", calls)
            case "turn_ended" | "error":
                marks_ends = marks_ends or record.get("type") == "turn_ended"
                yield _ending(record)
            case "system" | "tool":
                pass
            case kind:
                reading.skip(unknown_type(kind))
    # Older builds never mark the end of a turn, so there a last call is no sign of an interruption.
    if is_answered and not marks_ends:
        yield TurnEnded()


def _answer(content: Any, key: str, calls: ToolCalls) -> Iterator[Event]:
    blocks = mappings(content)
    uses = [block for block in blocks if block.get("type") == "tool_use"]
    said = text(content) or block_text([block for block in blocks if block.get("type") == "text"])
    yield Reply(reply_text(said), final=not uses)
    for index, use in enumerate(uses):
        call_id, name = f"{key}/{index}", text(use.get("name"))
        yield from calls.events(call_id, name, use.get("input"), None)
        # Nothing says whether a call worked. An edit is taken to have, or no file would count as edited.
        if tool_kind(name) not in ("question", "plan"):
            yield ToolResult(call_id, True if tool_kind(name) == "edit" else None)


def _ending(record: Json) -> TurnEnded:
    message = text(record.get("error")) or text(mapping(record.get("error")).get("message"))
    if record.get("status") in ("aborted", "cancelled") or "user aborted" in message.lower():
        return TurnEnded("interrupted")
    return failure(message) if "error" in (record.get("type"), record.get("status")) else TurnEnded()


def _text_records(path: str) -> Iterator[Json]:
    """The text form, in the shape of the newer one."""
    _, *turns = _SPEAKER.split(read_side_text(path, MAX_LINE_BYTES) or "")
    for role, body in zip(turns[::2], turns[1::2], strict=True):
        if role == "user":
            yield {"role": role, "content": body}
            continue
        position = 0
        for block in _BLOCK.finditer(body):
            content: list[Json] = [{"type": "text", "text": body[position : block.start()]}]
            if block[1] == "Tool call":
                arguments = dict(reversed(_ARGUMENT.findall(block[3])))
                content.append({"type": "tool_use", "name": block[2].strip(), "input": arguments})
            yield {"role": role, "content": content}
            position = block.end()
        yield {"role": role, "content": body[position:]}

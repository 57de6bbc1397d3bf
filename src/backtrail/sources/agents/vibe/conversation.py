"""Vibe's entries as events, and the messages that it wrote up to version 2."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from backtrail.base.regexes import regex
from backtrail.model import ToolKind
from backtrail.sources.events import (
    Command,
    Event,
    FileChanged,
    Prompt,
    Reply,
    TodoList,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.changes import named_path
from backtrail.sources.readers.documents import Json, TextKeys
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.tool_calls import CallIds, call_events, failure, refusal_events, result_events
from backtrail.sources.readers.values import (
    block_text,
    integer,
    mapping,
    mappings,
    moment,
    nested,
    text,
    todos,
)

_KINDS: dict[str, ToolKind] = {
    "bash": "shell",
    "powershell": "shell",
    "edit": "edit",
    "search_replace": "edit",
    "write_file": "edit",
    "ask_user_question": "question",
    "exit_plan_mode": "plan",
    "task": "subagent",
    "spawn": "subagent",
}
_CANCELLED = "<user_cancellation>"
# Stopping a call that was running gives other words.
_OLDER_REFUSAL = regex(rf"{_CANCELLED}(?!Tool execution interrupted)|User rejected the tool call")
_OLDER_REPORT = regex(r"command: .*?\nstdout: (.*)\nstderr: (.*)\nreturncode: 0\Z", re.DOTALL)


def entry_events(history: list[Json], latest_turn: Json) -> Iterator[Event]:
    for entry in history:
        at, key = moment(entry.get("createdAt")), text(entry.get("id"))
        said, source = block_text(entry.get("content")), entry.get("source")
        if nested(entry, "detail.toolName") == "shell" and not entry.get("turnId"):
            yield Command(f"!{text(nested(entry, 'detail.input.command'))}", at, key)
        elif entry.get("type") == "effect":
            yield from _effect(entry, key, at)
        elif entry.get("type") != "message" or nested(entry, "outcome.type") == "discarded":
            continue
        elif entry.get("role") == "assistant":
            yield Reply(said, at, key, final=latest_turn.get("status") != "in_progress")
        elif entry.get("role") == "user" and source in (None, "turn_start", "turn_steer"):
            yield Prompt(said, at, key, queued=source == "turn_steer")
    status, ended = latest_turn.get("status"), moment(latest_turn.get("completedAt"))
    if status == "failed":
        yield failure(text(nested(latest_turn, "error.message")), ended, nested(latest_turn, "error.code"))
    elif status in ("completed", "interrupted"):
        yield TurnEnded("finished" if status == "completed" else "interrupted", at=ended)


def _effect(entry: Json, key: str, at: float | None) -> Iterator[Event]:
    state, ended = mapping(entry.get("state")), moment(entry.get("updatedAt"))
    name, arguments = text(nested(entry, "detail.toolName")).rpartition(".")[2], nested(entry, "detail.input")
    yield from _call(key, name, arguments, at)
    if (state.get("decision"), state.get("approvalSource")) == ("skip", "user"):
        yield from refusal_events(key, at=ended)
    elif state.get("status") in ("completed", "failed", "cancelled", "skipped"):
        report = mapping(nested(state, "output.structured_content"))
        printed = "\n".join(filter(None, (text(report.get(stream)) for stream in ("stdout", "stderr"))))
        output = printed or text(state.get("outputText")) or text(nested(state, "error.message"))
        ok = state["status"] == "completed" and not integer(report.get("returncode"))
        changes = _replaced(mapping(nested(state, "output._meta")), named_path(mapping(arguments)))
        yield from result_events(ToolResult(key, ok, output, ended), None, changes)


def _replaced(notes: Json, path: str) -> Iterator[FileChanged]:
    """The client notes the whole lines of each replacement, and where they lie."""
    for block in mappings(nested(notes.get("mistralai.vibe.sdk.search_replace"), "blocks")):
        old, new = (block.get(side) for side in ("old_lines", "new_lines"))
        if isinstance(old, list) and isinstance(new, list):
            before, after = ("".join(f"{text(line)}\n" for line in lines) for lines in (old, new))
            first_line = integer(block.get("new_start_line")) or 1
            yield FileChanged("", path, before=before, after=after, first_line=first_line)


def _call(call_id: str, name: str, arguments: Any, at: float | None) -> Iterator[Event]:
    arguments = mapping(decode_embedded(arguments))
    if name == "search_replace" and isinstance(arguments.get("content"), str):
        arguments["diff"] = arguments.pop("content")  # blocks, and not the whole file
    yield from call_events(call_id, name, arguments, at, _KINDS)
    if name == "todo" and arguments.get("action") == "write":
        yield TodoList(todos(arguments.get("todos"), "content"))


def older_events(messages: Iterable[Json], session_id: str) -> Iterator[Event]:
    keys, ids = TextKeys(session_id), CallIds()
    for message in messages:
        role, said = message.get("role"), block_text(message.get("content"))
        key, calls = text(message.get("message_id")) or keys.of(said), mappings(message.get("tool_calls"))
        if message.get("injected") is True:
            continue
        if role == "user":
            yield Prompt(said, key=key)
        elif role == "assistant":
            yield Reply(said, key=key, final=not calls)
            for call in calls:
                name, arguments = text(nested(call, "function.name")), nested(call, "function.arguments")
                yield from _call(ids.new(call.get("id")), name, arguments, None)
        elif role == "tool":
            ok = not said.startswith(("<tool_error>", _CANCELLED)) and not _OLDER_REFUSAL.match(said)
            output = "\n".join(report.groups()) if (report := _OLDER_REPORT.match(said)) else said
            result = ToolResult(ids.latest(message.get("tool_call_id")), ok, output)
            yield from result_events(result, _OLDER_REFUSAL)
            if said.startswith(_CANCELLED):
                yield TurnEnded("interrupted")

"""The Copilot extension's own log of a chat, for when VS Code's document is not on this machine."""

from collections.abc import Iterator
from typing import Any

from backtrail.sources.agents.vscode.tools import TODO_TOOL, questions, todo_items, tool_kind
from backtrail.sources.base import Reading
from backtrail.sources.events import Event, Facts, Prompt, Reply, TodoList, ToolCall, ToolResult
from backtrail.sources.readers.editors.places import file_path
from backtrail.sources.readers.jsonl import read_objects
from backtrail.sources.readers.records import decode_embedded, unknown_type
from backtrail.sources.readers.tool_calls import patched_files
from backtrail.sources.readers.values import mapping, mappings, moment, text, tool_target


def transcript_events(path: str, reading: Reading) -> Iterator[Event]:
    for record in read_objects(path, reading):
        data, at, key = mapping(record.get("data")), moment(record.get("timestamp")), text(record.get("id"))
        match text(record.get("type")):
            case "session.start":
                cwd = file_path(mapping(data.get("context")).get("cwd"))
                yield Facts(cwd=cwd or None, created_at=moment(data.get("startTime")) or at)
            case "user.message":
                yield Prompt(text(data.get("content")), at, key)
            case "assistant.message":
                requests = mappings(data.get("toolRequests"))
                yield Reply(text(data.get("content")), at, key, final=not requests)
                for request in requests:
                    yield from _call(request, text(request.get("name")), at)
            case "tool.execution_start":
                yield from _call(data, text(data.get("toolName")), at)
            case "tool.execution_complete":
                ok = data.get("success") is not False
                output = text(mapping(data.get("result")).get("content"))
                yield ToolResult(text(data.get("toolCallId")), ok, output, at)
            case "assistant.turn_start" | "assistant.turn_end":
                pass
            case kind:
                reading.skip(unknown_type(kind))


def _call(call: dict[str, Any], name: str, at: float | None) -> Iterator[Event]:
    arguments, kind = mapping(decode_embedded(call.get("arguments"))), tool_kind(name)
    if name == TODO_TOOL and isinstance(arguments.get("todoList"), list):
        yield TodoList(todo_items(arguments["todoList"]))
    named = [text(change.get("filePath")) for change in (arguments, *mappings(arguments.get("replacements")))]
    named += patched_files(text(arguments.get("input")))
    files = tuple(dict.fromkeys(file_path(path) or path for path in named if path))
    target = ", ".join(files) or questions(arguments.get("questions")) or tool_target(arguments)
    yield ToolCall(
        text(call.get("toolCallId")), name or "tool", kind, target, at, files if kind == "edit" else ()
    )

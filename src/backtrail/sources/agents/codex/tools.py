"""Codex logs a tool call up to three times: the request, an event with its effect, and the output."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from backtrail.base.regexes import regex
from backtrail.model import ToolKind
from backtrail.sources.agents.codex.script import tool_calls
from backtrail.sources.events import Event, FileChanged, TodoList, ToolCall, ToolResult
from backtrail.sources.readers.arguments import call_text
from backtrail.sources.readers.patches import patch_changes
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.tool_calls import patched_files
from backtrail.sources.readers.values import (
    block_text,
    digest,
    integer,
    mapping,
    mappings,
    text,
    todos,
)

Json = dict[str, Any]

_KINDS: dict[str, ToolKind] = {
    "exec_command": "shell",
    "shell": "shell",
    "shell_command": "shell",
    "container.exec": "shell",
    "write_stdin": "shell",
    "apply_patch": "edit",
    "request_user_input": "question",
    "spawn_agent": "subagent",
}
_EXIT_CODE = regex(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})", re.MULTILINE)
_STILL_RUNNING = regex(r"^Process running with session ID (\d{1,10})", re.MULTILINE)
_REJECTED = regex(
    r"""(?:exec[ ]command|patch)[ ]rejected[ ]by[ ]user
    | exec_command[ ]failed.*Rejected\(\W*rejected[ ]by[ ]user""",
    re.VERBOSE | re.DOTALL,
)
_MOST_OPEN = 64


class OpenCall(Struct, array_like=True):
    """A call whose outcome is not known yet. One scripted request can hold several."""

    id: int
    request: int
    kind: ToolKind
    target: int
    is_scripted: bool
    process: int | None = None


class ToolState(Struct):
    thread: int = 0
    calls: list[OpenCall] = field(default_factory=list)
    # Commands that outlived their request, and whose event may still come.
    running: list[OpenCall] = field(default_factory=list)
    unrequested: int = 0
    # Requests already answered by their output, in case the event comes second.
    settled: list[int] = field(default_factory=list)

    def end_turn(self) -> None:
        self.running = [*self.running, *(call for call in self.calls if call.kind == "shell")][-_MOST_OPEN:]
        self.calls = []


def call_events(state: ToolState, item: Json, at: float | None) -> Iterator[Event]:
    name = text(item.get("name")) or "shell"
    request = text(item.get("call_id")) or f"{at}{item.get('id')}"
    raw = item.get("input") or item.get("action") or decode_embedded(item.get("arguments"))
    is_scripted = name == "exec" and isinstance(raw, str)
    if namespace := text(item.get("namespace")):
        name = f"{namespace}__{name}" if namespace.startswith("mcp") else name
    for index, (tool, argument) in enumerate((list(tool_calls(raw)) if is_scripted else []) or [(name, raw)]):
        arguments = mapping(argument)
        kind, target = _KINDS.get(tool, "other"), _target(tool, argument)
        paths: tuple[str, ...] = ()
        patch = ""
        if kind == "shell" and target.lstrip().startswith("apply_patch"):
            kind = "edit"
        if kind == "edit":
            patch, paths = target, patched_files(target)
            target = ", ".join(paths)
        if tool == "update_plan" and isinstance(arguments.get("plan"), list):
            yield TodoList(todos(arguments["plan"], "step"))
        if is_scripted and kind in ("shell", "edit") and not target and tool != "write_stdin":
            kind = "other"  # computed at run time; its event will tell
        call = OpenCall(digest(f"{request}#{index}"), digest(request), kind, digest(target), is_scripted)
        call.process = integer(arguments.get("session_id"))
        state.calls = [*state.calls, call][-_MOST_OPEN:]
        yield ToolCall(str(call.id), tool, kind, target, at, paths, patch_changes(str(call.id), patch))


def command_events(state: ToolState, event: Json, at: float | None) -> Iterator[Event]:
    command, code = _command_line(event.get("command")), integer(event.get("exit_code"))
    if (call_id := _claim(state, event, "shell", digest(command))) is None:
        return
    if not call_id:
        call_id = _new_id(state, event)
        yield ToolCall(call_id, "exec_command", "shell", command, at)
    if event.get("status") == "declined":
        yield ToolResult(call_id, None, at=at, refused=True)
    else:
        yield ToolResult(
            call_id, None if code is None else code == 0, text(event.get("aggregated_output")), at
        )


def patch_events(state: ToolState, event: Json, at: float | None) -> Iterator[Event]:
    changes = mapping(event.get("changes"))
    moved = [text(mapping(change).get("move_path")) for change in changes.values()]
    paths = (*changes, *filter(None, moved))
    if (call_id := _claim(state, event, "edit", None)) is None:
        return
    if not call_id:
        call_id = _new_id(state, event)
        yield ToolCall(call_id, "apply_patch", "edit", ", ".join(paths), at, paths)
    if event.get("status") == "declined":
        yield ToolResult(call_id, None, at=at, paths=paths, refused=True)
        return
    ok = event.get("success") is not False and event.get("status") in (None, "completed")
    if ok:
        yield from (_file_change(call_id, path, mapping(change)) for path, change in changes.items())
    yield ToolResult(call_id, ok, text(event.get("stderr")), at, paths)


def _file_change(call_id: str, path: str, change: Json) -> FileChanged:
    if change.get("type") == "add":
        return FileChanged(call_id, path, after=text(change.get("content")))
    if change.get("type") == "delete":
        return FileChanged(call_id, path, before=text(change.get("content")))
    patch = text(change.get("unified_diff"))
    if moved_to := text(change.get("move_path")):
        return FileChanged(call_id, moved_to, patch.partition("\n\nMoved to: ")[0], moved_from=path)
    return FileChanged(call_id, path, patch)


def output_events(state: ToolState, item: Json, at: float | None) -> Iterator[Event]:
    request = digest(text(item.get("call_id")))
    answered = [call for call in state.calls if call.request == request]
    state.calls = [call for call in state.calls if call.request != request]
    if not answered:
        return
    output, code, process = _parse_output(item.get("output"))
    for call in answered:
        if _is_refusal(call, output, is_first=call is answered[0]):
            yield ToolResult(str(call.id), None, at=at, refused=True)
            continue
        ok: bool | None = True if code is None else code == 0
        if call.kind == "edit":
            ok = not call.is_scripted and (code == 0 or output.startswith("Success"))
        elif call.kind == "shell" and (code is None or call.is_scripted):
            ok = None
        kept = "" if call.is_scripted and call.kind == "shell" else output
        if call.kind == "shell" and call.process is not None:
            yield from _poll_events(state, call, ok, kept, at)
            continue
        if ok is None:
            call.process = process
            state.running = [*state.running, call][-_MOST_OPEN:]
        else:
            state.settled = [*state.settled, request][-8:]
        yield ToolResult(str(call.id), ok, kept, at)


def _is_refusal(call: OpenCall, output: str, *, is_first: bool) -> bool:
    """A patch takes no time, so one that was aborted had been waiting for approval."""
    if call.kind == "edit" and output.startswith("aborted by user"):
        return is_first
    return is_first and bool(_REJECTED.match(output))


def _poll_events(
    state: ToolState, poll: OpenCall, ok: bool | None, output: str, at: float | None
) -> Iterator[Event]:
    """A long command's output and exit code arrive with later polls of its terminal."""
    polled = next((str(call.id) for call in reversed(state.running) if call.process == poll.process), None)
    yield ToolResult(str(poll.id), ok, output, at, printed_by=polled)
    if polled and ok is not None:
        yield ToolResult(polled, ok, at=at)


def _claim(state: ToolState, event: Json, kind: ToolKind, target: int | None) -> str | None:
    """The id of the call that an event reports on: empty if none was logged, None if it is settled."""
    request = digest(text(event.get("call_id")) or text(event.get("id")))
    for by_request in (True, False):
        for calls in (state.calls, state.running):
            for call in calls:
                is_match = call.request == request if by_request else target in (None, call.target)
                if call.kind == kind and is_match:
                    calls.remove(call)
                    return str(call.id)
    return None if request in state.settled else ""


def _new_id(state: ToolState, event: Json) -> str:
    state.unrequested += 1
    return text(event.get("call_id")) or text(event.get("id")) or f"{state.thread}+{state.unrequested}"


def _target(tool: str, argument: Any) -> str:
    arguments = mapping(argument)
    if tool == "apply_patch":
        return text(argument) or text(arguments.get("input")) or text(arguments.get("patch"))
    if _KINDS.get(tool) == "shell":
        return _command_line(arguments.get("cmd") or arguments.get("command") or arguments.get("chars"))
    asked = [
        text(item.get("question")) or text(item.get("title")) for item in mappings(arguments.get("questions"))
    ]
    if tool.startswith("mcp"):
        return call_text(tool, arguments)
    said = "\n".join(asked) or text(arguments.get("message"))
    return said or ("" if tool == "update_plan" else call_text(tool, arguments))


def _command_line(command: Any) -> str:
    if not isinstance(command, list):
        return text(command)
    words = [text(word) for word in command]
    is_shell_script = len(words) >= 3 and words[-2].lower() in ("-lc", "-c", "-command")
    return words[-1] if is_shell_script else shlex.join(words)


def _parse_output(value: Any) -> tuple[str, int | None, int | None]:
    """The text, the exit code, and the id of a process that is still running."""
    output = block_text(value)
    if output.startswith('{"') and "output" in (wrapped := mapping(decode_embedded(output))):
        return text(wrapped["output"]), integer(mapping(wrapped.get("metadata")).get("exit_code")), None
    header, found, body = output.partition("\nOutput:\n")
    code, running = _EXIT_CODE.search(header), _STILL_RUNNING.search(header)
    return body if found else output, int(code[1]) if code else None, int(running[1]) if running else None

"""Claude Code's tool calls, and the todos and plans that travel in them."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from backtrail.base.paths import recorded_path
from backtrail.base.regexes import regex
from backtrail.model import Todo, ToolKind
from backtrail.sources.agents.claude_code import refusals, work
from backtrail.sources.events import Event, FileChanged, Plan, Prompt, TodoList, ToolCall, ToolResult
from backtrail.sources.readers.arguments import call_text
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.values import (
    block_text,
    digest,
    mapping,
    mappings,
    text,
    todo_status,
    todos,
)

_KINDS: dict[str, ToolKind] = {
    "Bash": "shell",
    "PowerShell": "shell",
    "Edit": "edit",
    "MultiEdit": "edit",
    "Write": "edit",
    "NotebookEdit": "edit",
    "AskUserQuestion": "question",
    "ExitPlanMode": "plan",
    "Agent": "subagent",
    "Task": "subagent",
}
_TASK_TOOLS = ("TaskCreate", "TaskUpdate")
_MOST_AWAITED = 64
# A stopped or backgrounded command must not count as a failed or passed test.
_NO_OUTCOME = ("The user doesn't want", "[Request interrupted", "Command running in back")
_SHELL_WORK = regex(rb'"(?:gitOperation|bashEditDiff)"')


class OpenCall(Struct, array_like=True):
    kind: ToolKind
    may_be_refused: bool = False


class ToolState(Struct):
    tasks: dict[str, Todo] = field(default_factory=dict)
    # Task calls take effect only once their result shows that they were accepted.
    awaited: dict[str, tuple[str, dict[str, Any]]] = field(default_factory=dict)
    plan_name: str | None = None
    plan: str = ""
    has_presented_plan: bool = False
    open_calls: dict[str, OpenCall] = field(default_factory=dict)
    permission_mode: str = ""

    def note_started(self, call_id: str) -> None:
        if call := self.open_calls.get(str(digest(call_id))):
            call.may_be_refused = False


def call_events(state: ToolState, block: dict[str, Any], at: float | None) -> Iterator[Event]:
    call_id, name, arguments = text(block.get("id")), text(block.get("name")), mapping(block.get("input"))
    kind, target = _KINDS.get(name, "other"), call_text(name, arguments)
    paths: tuple[str, ...] = ()
    changes: tuple[FileChanged, ...] = ()
    if kind == "edit":
        target = text(arguments.get("file_path")) or text(arguments.get("notebook_path"))
        if _is_plan_file(state, target):
            kind = "other"
            yield from _edit_plan(state, target, arguments)
        elif target:
            paths, changes = (target,), work.intended_changes(call_id, target, arguments)
    elif kind == "question":
        target = "\n".join(text(item.get("question")) for item in mappings(arguments.get("questions")))
    elif kind == "plan":
        state.plan = text(arguments.get("plan")) or state.plan
        target, state.has_presented_plan = state.plan, True
        yield Plan(state.plan)
    elif name in _TASK_TOOLS:
        state.awaited[str(digest(call_id))] = (name, arguments)
        if len(state.awaited) > _MOST_AWAITED:
            del state.awaited[next(iter(state.awaited))]
    elif name == "TodoWrite" and isinstance(listed := decode_embedded(arguments.get("todos")), list):
        target = ""
        yield TodoList(todos(listed, "content"))
    elif name == "WebFetch":
        target = f"{target} {text(arguments.get('prompt'))}"
    may_be_refused = refusals.may_ask_permission(name, kind, state.permission_mode)
    state.open_calls[str(digest(call_id))] = OpenCall(kind, may_be_refused)
    if len(state.open_calls) > _MOST_AWAITED:
        del state.open_calls[next(iter(state.open_calls))]
    yield ToolCall(call_id, name, kind, target, at, paths, changes)


def result_events(
    state: ToolState, block: dict[str, Any], details: msgspec.Raw, at: float | None, *, by_person: bool
) -> Iterator[Event]:
    """`by_person` is the row's own word that this is a refusal, which older clients do not give."""
    call_id, output = text(block.get("tool_use_id")), block_text(block.get("content"))
    failed = block.get("is_error") is True
    call = state.open_calls.pop(str(digest(call_id)), OpenCall("other"))
    if call.kind == "edit" and not failed:
        yield from work.edit_events(call_id, mapping(decode_embedded(bytes(details))))
    elif call.kind == "shell" and _SHELL_WORK.search(raw := bytes(details)):
        yield from work.shell_events(call_id, mapping(decode_embedded(raw)))
    if failed and refusals.is_rejection(output):
        words = refusals.typed_words(output)
        is_refused = by_person or bool(words) or (call.may_be_refused and not refusals.was_running(output))
        yield ToolResult(call_id, None, at=at, refused=is_refused and call.kind != "question")
        # The turn goes on, as it does after a prompt typed in its midst.
        yield Prompt(words, at, call_id, queued=True)
    elif output.startswith(_NO_OUTCOME):
        yield ToolResult(call_id, None, at=at)
    else:
        yield ToolResult(call_id, not failed, output, at)
    awaited = state.awaited.pop(str(digest(call_id)), None) if state.awaited else None
    if awaited and not failed:
        _update_tasks(state, *awaited, mapping(decode_embedded(bytes(details))), output)
        yield TodoList(list(state.tasks.values()))


def _update_tasks(
    state: ToolState, tool: str, arguments: dict[str, Any], details: dict[str, Any], output: str
) -> None:
    subject = text(arguments.get("subject"))
    if tool == "TaskCreate":
        announced = re.search(r"#(\w+)", output)
        task_id = mapping(details.get("task")).get("id") or (announced and announced[1])
        state.tasks[str(task_id or len(state.tasks) + 1)] = Todo(subject, "open")
        return
    task_id, status = str(arguments.get("taskId")), arguments.get("status")
    if status == "deleted":
        state.tasks.pop(task_id, None)
    elif task := state.tasks.get(task_id):
        state.tasks[task_id] = Todo(subject or task.text, todo_status(status) if status else task.status)


def _is_plan_file(state: ToolState, target: str) -> bool:
    if not target.endswith(".md"):
        return False
    path = recorded_path(target)
    return path.name == state.plan_name or path.parts[-3:-1] == (".claude", "plans")


def _edit_plan(state: ToolState, target: str, arguments: dict[str, Any]) -> Iterator[Event]:
    """Follow the plan through the transcript, which outlives the file."""
    state.plan_name = recorded_path(target).name
    state.plan = text(arguments.get("content")) or state.plan
    for edit in mappings(arguments.get("edits")) or [arguments]:
        if old := text(edit.get("old_string")):
            state.plan = state.plan.replace(old, text(edit.get("new_string")), 1)
    yield Plan(state.plan)

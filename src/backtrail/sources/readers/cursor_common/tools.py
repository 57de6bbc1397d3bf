"""Cursor's tools, under the names of its database and of its transcripts."""

import re
from collections.abc import Iterator
from typing import Any

from backtrail.model import ToolKind
from backtrail.sources.events import Event, Plan, TodoList, ToolCall
from backtrail.sources.readers.changes import requested_changes
from backtrail.sources.readers.tool_calls import patched_files
from backtrail.sources.readers.values import mapping, mappings, text, todos, tool_target

_KINDS: dict[ToolKind, tuple[str, ...]] = {
    "shell": ("shell", "bash", "runterminalcmd", "runterminalcommand"),
    "question": ("askquestion",),
    "plan": ("createplan",),
    "subagent": ("task",),
    "edit": (
        "applypatch",
        "delete",
        "deletefile",
        "edit",
        "editfile",
        "editnotebook",
        "multiedit",
        "multistrreplace",
        "searchreplace",
        "strreplace",
        "write",
    ),
}
_PATH_FIELDS = ("relativeWorkspacePath", "targetFile", "target_file", "file_path", "path", "target_notebook")
_OTHER_TARGETS = ("search_term", "searchTerm", "glob_pattern", "globPattern", "targetDirectory", "name")


def tool_kind(name: str) -> ToolKind:
    plain = _plain(name)
    return next((kind for kind, names in _KINDS.items() if plain in names), "other")


class ToolCalls:
    """Translates a conversation's calls in order, since a todo call may change only part of the list."""

    def __init__(self) -> None:
        self._todos: dict[str, dict[str, Any]] = {}

    def events(self, call_id: str, name: str, argument: Any, at: float | None) -> Iterator[Event]:
        arguments, kind = mapping(argument), tool_kind(name)
        if isinstance(arguments.get("todos"), list) and (kind == "plan" or _plain(name) == "todowrite"):
            yield self._todo_list(arguments)
        if kind == "plan":
            yield Plan(text(arguments.get("plan")))
        path = next(filter(None, (text(arguments.get(field)) for field in _PATH_FIELDS)), "")
        if kind == "edit":
            patch = text(argument) or text(arguments.get("patch")) or text(arguments.get("input"))
            paths = (path,) if path else patched_files(patch)
            changes = requested_changes(call_id, argument, path)
            yield ToolCall(call_id, name, kind, ", ".join(paths), at, paths, changes)
            return
        asked = [
            text(q.get("prompt")) or text(q.get("question")) for q in mappings(arguments.get("questions"))
        ]
        targets = ["\n".join(asked), tool_target(arguments), path, text(argument)]
        targets += (text(arguments.get(field)) for field in _OTHER_TARGETS)
        yield ToolCall(call_id, name or "tool", kind, next(filter(None, targets), ""), at)

    def _todo_list(self, arguments: dict[str, Any]) -> TodoList:
        if not arguments.get("merge"):
            self._todos = {}
        for todo in mappings(arguments["todos"]):
            key = str(todo.get("id") or todo.get("content"))
            self._todos[key] = self._todos.get(key, {}) | {
                name: value for name, value in todo.items() if value
            }
        return TodoList(todos(list(self._todos.values()), "content"))


def _plain(name: str) -> str:
    return re.sub(r"_v\d+$|_", "", name.lower())

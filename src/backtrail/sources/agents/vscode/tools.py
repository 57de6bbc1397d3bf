"""Copilot's tools, as the chat document and the event transcript each name them."""

from typing import Any

from backtrail.model import Todo, ToolKind
from backtrail.sources.readers.values import mappings, text, todos

TODO_TOOL = "manage_todo_list"

_KINDS: dict[ToolKind, tuple[str, ...]] = {
    "shell": ("run_in_terminal", "copilot_runInTerminal"),
    "question": ("ask_questions", "copilot_askQuestions", "vscode_askQuestions"),
    "subagent": ("runSubagent", "search_subagent"),
    "edit": (
        "apply_patch",
        "create_file",
        "edit_notebook_file",
        "insert_edit_into_file",
        "multi_replace_string_in_file",
        "replace_string_in_file",
    ),
}


def tool_kind(name: str) -> ToolKind:
    return next((kind for kind, names in _KINDS.items() if name in names), "other")


def todo_items(items: Any) -> list[Todo]:
    return todos(items, "title")


def questions(asked: Any) -> str:
    wordings = (
        text(item.get("question")) or text(item.get("message")) or text(item.get("title"))
        for item in mappings(asked)
    )
    return "\n".join(filter(None, wordings))

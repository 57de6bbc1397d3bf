"""Other programs' JSON, coerced: a field of the wrong type reads as empty instead of failing."""

import re
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any

from backtrail.base.regexes import regex
from backtrail.model import Todo, TodoStatus

_LATEST_SECONDS = 1e11  # the year 5138; a larger number is in milliseconds
_TODO_STATUSES: dict[str, TodoStatus] = {
    "in_progress": "in_progress",
    "inprogress": "in_progress",
    "completed": "done",
    "done": "done",
    "cancelled": "cancelled",
    "canceled": "cancelled",
}
_CHECKLIST_ITEM = regex(r"^[ \t]*(?:[-*+]|\d+[.)])?[ \t]*\[([ \w~-]{0,12})\][ \t]+(.*\S)", re.MULTILINE)
_CHECKLIST_MARKS = {"x": "done", "-": "in_progress", "~": "in_progress"}
_TARGET_FIELDS = (
    "command",
    "file_path",
    "path",
    "pattern",
    "query",
    "url",
    "description",
    "subject",
    "skill",
)


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def integer(value: Any) -> int | None:
    return value if isinstance(value, int) and not isinstance(value, bool) else None


def block_text(content: Any, separator: str = "\n") -> str:
    """A string, or the joined `text` of a list of content blocks."""
    if isinstance(content, str):
        return content
    return separator.join(part for block in mappings(content) if (part := text(block.get("text"))))


def moment(value: Any) -> float | None:
    """Epoch seconds from an ISO time (UTC unless it says otherwise), seconds or milliseconds."""
    if isinstance(value, str):
        try:
            parsed = datetime.fromisoformat(value)
            value = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError):
            return None
    elif isinstance(value, bool) or not isinstance(value, int | float):
        return None
    elif _LATEST_SECONDS < value < _LATEST_SECONDS * 1000:
        value /= 1000
    return float(value) if 0 < value <= _LATEST_SECONDS else None


def local_moment(value: Any) -> float | None:
    """Epoch seconds from an ISO time that is in this machine's zone unless it says otherwise."""
    try:
        return moment(datetime.fromisoformat(text(value)).timestamp())
    except (ValueError, OverflowError, OSError):
        return None


def digest(value: str) -> int:
    """A stable signed 64-bit number that stands for a text."""
    return int.from_bytes(blake2b(value.encode("utf-8", "replace"), digest_size=8).digest(), signed=True)


def todo_status(value: Any) -> TodoStatus:
    return _TODO_STATUSES.get(text(value).lower().replace("-", "_"), "open")


def todos(items: Any, text_field: str) -> list[Todo]:
    return [
        Todo(wording, todo_status(item.get("status")))
        for item in mappings(items)
        if (wording := text(item.get(text_field)))
    ]


def checklist(markdown: Any) -> list[Todo]:
    """The todos in lines such as `- [x] text` or `1. [in_progress] text`."""
    items = _CHECKLIST_ITEM.findall(text(markdown))
    return [Todo(wording, todo_status(_CHECKLIST_MARKS.get(mark.lower(), mark))) for mark, wording in items]


def tool_target(arguments: dict[str, Any]) -> str:
    """The argument that best says what a tool was asked to do."""
    return next((found for name in _TARGET_FIELDS if (found := text(arguments.get(name)))), "")


def nested(value: Any, dotted: str) -> Any:
    """The value at a path such as `data.context.cwd`, or None."""
    for name in dotted.split("."):
        value = mapping(value).get(name)
    return value


def context_metadata(used: Any, window: Any = 100) -> dict[str, float]:
    """`context_percent`, if both numbers are known."""
    if type(used) in (int, float) and type(window) in (int, float) and used >= 0 and window > 0:
        return {"context_percent": round(100 * min(used, window) / window, 1)}
    return {}

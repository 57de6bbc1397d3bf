"""Tool calls and failures, which agents record alike under different names."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from backtrail.model import ToolKind
from backtrail.sources.events import Event, Plan, ToolCall, TurnEnded
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.values import mapping, mappings, text, tool_target

_PATH_FIELDS = ("file_path", "filePath", "path", "absolute_path", "notebook_path")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)
_USAGE_LIMIT = re.compile(
    r"""(?:usage|rate)[ _-]?limit | quota | resource[ _]exhausted | too[ ]many[ ]requests | \b429\b
    | hit[ ]your[ ]limit | monthly[ ].{0,40}limit | (?<!context[ ])(?<!token[ ])limit[ ]reached
    | insufficient[ ](?:credits|balance) | credit[ ]balance""",
    re.IGNORECASE | re.VERBOSE,
)
_PAYMENT_REQUIRED = 402


def call_events(
    call_id: str, name: str, raw_arguments: Any, at: float | None, kinds: Mapping[str, ToolKind]
) -> Iterator[Event]:
    """A call, and the plan that it presents, if any. The arguments may be JSON in a string."""
    decoded = decode_embedded(raw_arguments)
    arguments, kind = mapping(decoded), kinds.get(name, "other")
    path = next((found for field in _PATH_FIELDS if (found := text(arguments.get(field)))), "")
    target = tool_target(arguments) or path
    paths: tuple[str, ...] = ()
    if kind == "edit":
        patch = text(decoded) or "\n".join(text(arguments.get(f)) for f in ("patchText", "patch", "input"))
        paths = (path,) if path else patched_files(patch)
        target = ", ".join(paths)
    elif kind == "question":
        asked = mappings(arguments.get("questions")) or [arguments]
        target = "\n".join(text(item.get("question")) or text(item.get("message")) for item in asked)
    elif kind == "subagent":
        target = text(arguments.get("description")) or text(arguments.get("prompt")) or target
    yield ToolCall(call_id, name or "tool", kind, target, at, paths)
    if kind == "plan":
        yield Plan(text(arguments.get("plan")))


def patched_files(patch: str) -> tuple[str, ...]:
    """The files that an `apply_patch` tool's input names."""
    return tuple(_PATCHED_FILE.findall(patch))


def failure(detail: str, at: float | None = None, code: Any = None, *, is_limit: bool = False) -> TurnEnded:
    """A turn that an error or a usage limit ended. This is the one place that tells the two apart.

    `code` is the HTTP status or the client's name for the error. `is_limit` is the client's own flag.
    """
    if is_limit or code == _PAYMENT_REQUIRED or _USAGE_LIMIT.search(f"{code} {detail}"):
        return TurnEnded("limit", detail or None, at)
    return TurnEnded("error", detail or None, at)

"""Tool calls and failures, which agents record alike under different names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import structs

from backtrail.base.regexes import regex
from backtrail.model import ToolKind
from backtrail.sources.events import Event, FileChanged, Plan, Prompt, ToolCall, ToolResult, TurnEnded
from backtrail.sources.readers.changes import named_path, patch_text, requested_changes
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.values import mapping, mappings, text, tool_target

_PATCHED_FILE = regex(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)
_USAGE_LIMIT = regex(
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
    path = named_path(arguments)
    target = tool_target(arguments) or path
    paths: tuple[str, ...] = ()
    if kind == "edit":
        paths = (path,) if path else patched_files(patch_text(decoded))
        target = ", ".join(paths)
    elif kind == "question":
        asked = mappings(arguments.get("questions")) or [arguments]
        target = "\n".join(text(item.get("question")) or text(item.get("message")) for item in asked)
    elif kind == "plan":
        target = text(arguments.get("plan")) or target
    elif kind == "subagent":
        target = text(arguments.get("description")) or text(arguments.get("prompt")) or target
    changes = requested_changes(call_id, decoded) if kind == "edit" else ()
    yield ToolCall(call_id, name or "tool", kind, target, at, paths, changes)
    if kind == "plan":
        yield Plan(text(arguments.get("plan")))


def refusal_events(call_id: str, words: str = "", at: float | None = None) -> Iterator[Event]:
    """A call that the person turned down, and what they typed with that."""
    yield ToolResult(call_id, False, at=at, refused=True)
    if words.strip():
        yield Prompt(words, at, f"{call_id}/refusal", queued=True)


def result_events(
    result: ToolResult, refusal: re.Pattern[str] | None = None, changes: Iterable[FileChanged] = ()
) -> Iterator[Event]:
    """A result. `changes` is the agent's own record of an edit, which replaces what the call asked for.

    `refusal` matches the start of what the client tells the model when the person has said no. Its group,
    if it has one, is the words that they typed.
    """
    if result.ok:
        yield from (structs.replace(change, call_id=result.call_id) for change in changes)
    if not result.ok and refusal and (found := refusal.match(result.output)):
        words = found[found.lastindex] if found.lastindex else ""
        yield from refusal_events(result.call_id, words, result.at)
    else:
        yield result


class CallIds:
    """Tells calls apart where a provider uses one id again, as some do in every reply."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def new(self, call_id: Any) -> str:
        self._uses[text(call_id)] += 1
        return self.latest(call_id)

    def latest(self, call_id: Any) -> str:
        uses = self._uses[text(call_id)]
        return f"{text(call_id)}#{uses}" if uses > 1 or not text(call_id) else call_id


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

"""The JSON messages of a store as events, and joining them to the history that compaction removed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from backtrail.base.regexes import regex
from backtrail.sources.base import Reading
from backtrail.sources.events import Aside, Event, Facts, Prompt, Reply, ToolCall, ToolResult
from backtrail.sources.readers.cursor_common.messages import reply_text, sent_at, typed_text
from backtrail.sources.readers.cursor_common.tools import ToolCalls
from backtrail.sources.readers.records import BROKEN, decode_embedded
from backtrail.sources.readers.values import block_text, mapping, mappings, text

Json = dict[str, Any]

_WORKSPACE_LINE = regex(r"^Workspace Path: (.*\S)", re.MULTILINE)
_EXIT_CODE = regex(r"Exit code: (-?\d{1,10})")


class Conversation:
    """`stated_folder` is the folder that Cursor told the model it was in."""

    def __init__(self, messages: Iterable[Json], reading: Reading) -> None:
        self.stated_folder = ""
        self.has_summary = False
        self._calls, self._reading = ToolCalls(), reading
        self.events = [event for message in messages for event in self._translate(message)]

    def _translate(self, message: Json) -> Iterator[Event]:
        content, options = message.get("content"), _options(message)
        match text(message.get("role")):
            case "user" | "assistant" if options.get("isSummary"):
                self.has_summary = True
                yield Aside("summary", block_text(content))
            case "user":
                said = block_text(content)
                if said.lstrip().startswith("<user_info>") and (line := _WORKSPACE_LINE.search(said)):
                    self.stated_folder = self.stated_folder or line[1]
                if typed := typed_text(said):
                    yield Prompt(typed, sent_at(said))
            case "assistant":
                yield from self._answer(message)
            case "tool":
                yield from _results(message, mapping(options.get("highLevelToolCallResult")))
            case "system":
                pass
            case role:
                self._reading.skip(f"of unknown role {role[:40]!r}" if role else BROKEN)

    def _answer(self, message: Json) -> Iterator[Event]:
        parts = mappings(content := message.get("content"))
        calls = [
            (part.get("toolCallId"), part.get("toolName"), part.get("args") or part.get("input"))
            for part in parts
            if part.get("type") == "tool-call"
        ]
        for call in mappings(message.get("tool_calls")):
            function = mapping(call.get("function"))
            calls.append((call.get("id"), function.get("name"), function.get("arguments")))
        if model := next(filter(None, (text(_options(p).get("modelName")) for p in (message, *parts))), ""):
            yield Facts(metadata={"model": model})
        said = text(content) or block_text([part for part in parts if part.get("type") == "text"])
        yield Reply(reply_text(said), final=not calls)
        for call_id, name, arguments in calls:
            yield from self._calls.events(text(call_id), text(name), decode_embedded(arguments), None)


def with_earlier(current: list[Event], history: list[Event]) -> list[Event]:
    """`current` has the tool results but begins late. `history` begins at the start but may lag."""
    (opening, *recent), (lead, *whole) = _exchanges(current), _exchanges(history)
    if not recent:
        return [*history, *opening] if whole else current
    asked, all_asked = (
        [e[0].text.strip() for e in part if isinstance(e[0], Prompt)] for part in (recent, whole)
    )
    # The longest run of prompts that ends the history and begins the current messages.
    shared = next((n for n in range(len(asked), 0, -1) if all_asked[-n:] == asked[:n]), 0)
    start = len(whole) - shared
    if not shared and asked[0] in all_asked:
        start = len(all_asked) - 1 - all_asked[::-1].index(asked[0])
    # Compaction in the middle of a turn takes that turn's first steps too.
    if start < len(whole) and _length(whole[start]) > _length(recent[0]):
        recent[0] = whole[start]
    return [event for exchange in (lead, *whole[:start], opening, *recent) for event in exchange]


def _exchanges(events: list[Event]) -> list[list[Event]]:
    """What comes before the first prompt, then each prompt with what follows it."""
    exchanges: list[list[Event]] = [[]]
    for event in events:
        if isinstance(event, Prompt):
            exchanges.append([])
        exchanges[-1].append(event)
    return exchanges


def _length(exchange: list[Event]) -> int:
    return sum(isinstance(e, ToolCall) or (isinstance(e, Reply) and bool(e.text)) for e in exchange)


def _options(message: Json) -> Json:
    return mapping(mapping(message.get("providerOptions")).get("cursor"))


def _results(message: Json, outcome: Json) -> Iterator[ToolResult]:
    parts = [part for part in mappings(message.get("content")) if part.get("type") == "tool-result"]
    for part in parts or [{"toolCallId": message.get("tool_call_id"), "result": message.get("content")}]:
        output = block_text(part.get("result")) or block_text(part.get("experimental_content"))
        code = _EXIT_CODE.match(output)
        is_error = part.get("isError") or outcome.get("isError") or (code and int(code[1]))
        faults = {"error", "failure", "rejected"}.intersection(mapping(outcome.get("output")))
        ok = not (is_error or faults)
        yield ToolResult(text(part.get("toolCallId")), ok, output, refused="rejected" in faults)

"""One request of a chat document, with its response, as events."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from backtrail.base.paths import recorded_path
from backtrail.base.regexes import regex
from backtrail.sources.agents.vscode.tools import questions, todo_items, tool_kind
from backtrail.sources.events import (
    Aside,
    Command,
    Event,
    FileChanged,
    Plan,
    Prompt,
    Reply,
    TodoList,
    ToolCall,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.editors.places import file_path, parse_uri
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import failure
from backtrail.sources.readers.values import integer, mapping, mappings, moment, nested, text

Json = dict[str, Any]

PENDING, COMPLETE, CANCELLED, FAILED, NEEDS_INPUT = range(5)

_DENIED, _SKIPPED = 0, 5
_QUESTIONS = ("confirmation", "elicitationSerialized", "questionCarousel", "planReview")
_EDITS = ("textEditGroup", "notebookEditGroup", "externalEdit")
_TOKEN_FIELDS = ("promptTokens", "outputTokens+completionTokens")
_BARE_FENCE = regex(r"\s*`{3,}[\w+#-]*\s*")
_FILE_LINK = regex(r"\[\]\(([^()\s]{1,2000})\)")


def shown_requests(document: Json) -> list[Json]:
    """Requests that were undone stay in the file until the next one is sent."""
    return [
        request
        for request in mappings(document.get("requests"))
        if not request.get("isHidden")
        and (not (undone := request.get("shouldBeRemovedOnSend")) or mapping(undone).get("afterUndoStop"))
    ]


def missing_field(document: Json) -> str | None:
    """What a document lacks that every one has had so far."""
    if not isinstance(document.get("requests"), list):
        return "`requests` list"
    requests = list(filter(None, mappings(document["requests"])))
    messages = [request.get("message") for request in requests]
    if requests and not any(text(message) or "text" in mapping(message) for message in messages):
        return "`requests[].message.text`"
    return None


def request_state(request: Json) -> int | None:
    """None for an old request that was saved before its answer came."""
    if (state := integer(mapping(request.get("modelState")).get("value"))) is not None:
        return state
    if request.get("isCanceled"):
        return CANCELLED
    return COMPLETE if request.get("response") or request.get("result") else None


class Exchange:
    """`key` stands in for a missing request id."""

    def __init__(self, request: Json, key: str) -> None:
        self._request = request
        self._key = text(request.get("requestId")) or key
        self._at = moment(request.get("timestamp"))
        self._completed = moment(mapping(request.get("modelState")).get("completedAt")) or self._at
        self._state = request_state(request)
        self._is_open = self._state in (PENDING, NEEDS_INPUT)

    def events(self) -> Iterator[Event]:
        request = self._request
        said = text(request.get("message")) or text(mapping(request.get("message")).get("text"))
        if request.get("isSystemInitiated"):
            yield Aside("notification", said, self._at, self._key)
        elif request.get("confirmation"):  # a click on a button, such as Continue
            yield Command(said, self._at, self._key)
        else:
            yield Prompt(said, self._at, self._key)
        yield from self._response()
        result = mapping(request.get("result"))
        reports = mappings([result.get("usage"), result.get("metadata"), request])
        usage = next((report for report in reports if "promptTokens" in report), None)
        model = text(request.get("modelId")).removeprefix("copilot/")
        yield tokens_used(self._key, model, self._completed, usage, _TOKEN_FIELDS)
        yield from self._ending()

    def _response(self) -> Iterator[Event]:
        parts = _parts(self._request.get("response"))
        # A call that changed while it streamed may be saved more than once.
        newest = {text(part.get("toolCallId")): part for part in parts}
        prose: list[str] = []
        replies, last_edit, last_key = 0, "", ""
        for index, part in enumerate(parts):
            if (said := _prose(part)) is not None:
                if not (_BARE_FENCE.fullmatch(said) and _is_beside_edit(parts, index)):
                    prose.append(said)
                continue
            if (edited := _edited_file(part)) and edited == last_edit:
                yield from _written(part, last_key, edited)
                continue
            call_id = text(part.get("toolCallId"))
            key = call_id or f"{self._key}/part/{index}"
            actions = list(self._actions(newest[call_id] if call_id else part, key, edited))
            if actions or part.get("kind") == "toolInvocationSerialized":
                last_edit, last_key = edited, key
                if said := "".join(prose).strip():
                    yield Reply(said, self._at, f"{self._key}/{replies}", final=False)
                    replies += 1
                prose = []
                yield from actions
        yield Reply("".join(prose), self._completed, f"{self._key}/{replies}", final=not self._is_open)

    def _actions(self, part: Json, key: str, edited: str) -> Iterator[Event]:
        if edited:
            yield ToolCall(key, "edit", "edit", edited, self._at, (edited,))
            yield ToolResult(key, True)
            yield from _written(part, key, edited)
        elif part.get("kind") == "toolInvocationSerialized":
            yield from self._tool(part, key)
        elif part.get("kind") in _QUESTIONS:
            is_plan = part["kind"] == "planReview"
            if is_plan:
                yield Plan(_markdown(part.get("content")))
            asked = (
                _markdown(part.get("title")),
                _markdown(part.get("message")),
                questions(part.get("questions")),
            )
            wording = "\n".join(filter(None, asked))
            yield ToolCall(key, part["kind"], "plan" if is_plan else "question", wording, self._at)
            if part.get("isUsed") or part.get("state") in ("accepted", "rejected"):
                yield ToolResult(key, True)

    def _tool(self, part: Json, key: str) -> Iterator[Event]:
        name, data = text(part.get("toolId")) or "tool", mapping(part.get("toolSpecificData"))
        if isinstance(data.get("todoList"), list):
            yield TodoList(todo_items(data["todoList"]))
        line = mapping(data.get("commandLine"))
        command = text(line.get("userEdited")) or text(line.get("original")) or text(data.get("command"))
        kind = "shell" if command and data.get("kind") in (None, "terminal") else tool_kind(name)
        confirmed = part.get("isConfirmed")
        is_refused = confirmed is False or mapping(confirmed).get("type") in (_DENIED, _SKIPPED)
        has_failed = is_refused or bool(mapping(part.get("resultDetails")).get("isError"))
        is_done = has_failed or not (self._is_open and (confirmed is None or not part.get("isComplete")))
        if part.get("presentation") == "hidden" and is_done and not has_failed:
            return  # the machinery behind an edit, which has a part of its own
        wording = command or text(data.get("prompt")) or _markdown(part.get("invocationMessage"))
        yield ToolCall(key, name, kind, _FILE_LINK.sub(_link_target, wording), self._at)
        if is_done:
            code = integer(mapping(data.get("terminalCommandState")).get("exitCode"))
            is_unknown = (kind == "shell" and code is None) or part.get("isComplete") is False
            output = text(mapping(data.get("terminalCommandOutput")).get("text")) or text(data.get("result"))
            ok = False if has_failed or code else None if is_unknown else True
            yield ToolResult(key, ok, output, refused=is_refused)

    def _ending(self) -> Iterator[Event]:
        error = mapping(mapping(self._request.get("result")).get("errorDetails"))
        if self._state == CANCELLED or error.get("code") == "canceled":
            yield TurnEnded("interrupted", at=self._completed)
        elif self._state == FAILED or (error and not self._is_open):
            is_limit = bool(error.get("isQuotaExceeded") or error.get("isRateLimited"))
            yield failure(text(error.get("message")), self._completed, is_limit=is_limit)
        elif self._state == COMPLETE:
            yield TurnEnded()


def _parts(response: Any) -> list[Json]:
    items = response if isinstance(response, list) else [response]
    return mappings([{"value": item} if isinstance(item, str) else item for item in items])


def _markdown(value: Any) -> str:
    return text(value) or text(mapping(value).get("value"))


def _prose(part: Json) -> str | None:
    match part.get("kind"):
        case None:
            return text(part.get("value"))
        case "markdownContent" | "markdownVuln":
            return _markdown(part.get("content"))
        case "inlineReference":
            target = mapping(reference := part.get("inlineReference"))
            uri = parse_uri(mapping(target.get("location")).get("uri") or target.get("uri") or reference)
            named = text(part.get("name")) or text(target.get("name"))
            return named or (recorded_path(uri.place.path).name if uri else "")
    return None


def _is_edit(part: Json) -> bool:
    return part.get("kind") in _EDITS or (part.get("kind") == "codeblockUri" and bool(part.get("isEdit")))


def _edited_file(part: Json) -> str:
    return file_path(part.get("uri")) if _is_edit(part) else ""


def _written(part: Json, key: str, path: str) -> Iterator[FileChanged]:
    """The chat keeps each edit's place and new text, but not the text that it replaced."""
    groups = part.get("edits") if part.get("kind") == "textEditGroup" else None
    runs: list[tuple[int, list[str]]] = []
    for edit in (edit for group in groups for edit in mappings(group)) if isinstance(groups, list) else ():
        if written := text(edit.get("text")).strip("\r\n"):
            start = integer(nested(edit, "range.startLineNumber")) or 1
            if not runs or start != runs[-1][0] + len(runs[-1][1]):
                runs.append((start, []))
            runs[-1][1].extend(f"+{line}\n" for line in written.split("\n"))
    if runs:
        hunks = (f"@@ -{start - 1},0 +{start},{len(lines)} @@\n{''.join(lines)}" for start, lines in runs)
        yield FileChanged(key, path, "".join(hunks))


def _is_beside_edit(parts: list[Json], index: int) -> bool:
    """An edit is wrapped in code fences. Any other fence is part of the answer."""
    near = parts[max(0, index - 1) : index + 2]
    return any(_is_edit(part) or part.get("kind") == "undoStop" for part in near)


def _link_target(link: re.Match[str]) -> str:
    return file_path(link[1]) or unquote(link[1])

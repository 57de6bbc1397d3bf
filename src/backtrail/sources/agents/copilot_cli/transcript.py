"""Copilot CLI's events, one by one."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct, field, json

from backtrail.base.regexes import regex
from backtrail.base.text.diffs import changed_lines, hunks_of
from backtrail.model import ToolKind
from backtrail.sources.agents.copilot_cli.usage import Totals
from backtrail.sources.base import Reading
from backtrail.sources.events import (
    Aside,
    Command,
    Event,
    Facts,
    FileChanged,
    Inherited,
    Prompt,
    Reply,
    Title,
    TokensUsed,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.jsonl import Translator
from backtrail.sources.readers.records import decode_any, decode_embedded, unknown_type
from backtrail.sources.readers.tool_calls import call_events, failure, refusal_events, result_events
from backtrail.sources.readers.values import integer, mapping, mappings, moment, nested, text

Json = dict[str, Any]

KINDS: dict[str, ToolKind] = {
    "bash": "shell",
    "powershell": "shell",
    "edit": "edit",
    "create": "edit",
    "apply_patch": "edit",
    "ask_user": "question",
    "exit_plan_mode": "plan",
    "task": "subagent",
}

# The client adds events to these families all the time.
_FAMILIES = """
    assistant external_tool hook human_response mcp model permission session skill subagent system tool
    tool_search user_input
"""
_KNOWN_FAMILIES = frozenset(_FAMILIES.split())
_BULKY = ("model.", "system.", "session.usage_", "session.binary_asset")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TRUSTED_FOLDER = regex(r"Folder (.+) has been added to trusted folders")
_REFUSAL = regex(r"The user rejected this tool call\.?(?:\s*User feedback: (.*))?", re.DOTALL)
_DIFF_START = regex(r"^diff --git ", re.MULTILINE)
_SHELL_FOOTER = regex(r"\n?<(?:shellId: [^<>\n]{1,100} completed|exited) with exit code (-?\d{1,10})>\s*\Z")


class Row(Struct, rename="camel"):
    type: Any = None
    id: Any = None
    timestamp: Any = None
    agent_id: Any = None
    data: Raw = field(default_factory=Raw)


class State(Struct):
    """Requests up to `counted_until` were passed on."""

    totals: Totals = field(default_factory=Totals)
    counted_until: float = 0


class Transcript(Translator[Row, State]):
    """The main conversation. Subagents' events are in the same file, and are read apart."""

    decoder = json.Decoder(Row)
    state_type = State

    def __init__(self, reading: Reading, session_id: str, requests: list[TokensUsed] | None) -> None:
        super().__init__(reading)
        self._id = session_id
        self._requests = None if requests is None else deque(requests)

    def translate(self, record: Row) -> Iterator[Event]:
        if text(record.agent_id):
            return
        yield from row_events(record, self._id, self.reading)
        at, state = moment(record.timestamp), self.state
        counted_until = state.counted_until
        while self._requests and (made_at := self._requests[0].at or 0) <= (at or 0):
            request = self._requests.popleft()
            if made_at > counted_until:
                state.counted_until = made_at
                yield request
        if (
            self._requests is None
            and record.type in ("assistant.message", "session.shutdown")
            and record.data
        ):
            data = mapping(decode_any(bytes(record.data)))
            if record.type == "assistant.message":
                yield state.totals.reply(data, str(record.id), at)
            else:
                yield from state.totals.exit(data, str(record.id), at)


def row_events(row: Row, session_id: str, reading: Reading) -> Iterator[Event]:
    kind, at, key = text(row.type), moment(row.timestamp), text(row.id) or None
    if kind.startswith(_BULKY):
        return
    data = mapping(decode_any(bytes(row.data))) if row.data else {}
    # Older clients mark a subagent's events only by the call that started it.
    is_delegated = bool(data.get("parentToolCallId")) and not row.agent_id
    if kind == "user.message":
        if row.agent_id or (_is_typed(data) and not is_delegated):
            yield Prompt(text(data.get("content")), at, key, queued=data.get("delivery") == "steering")
    elif kind == "assistant.message" and is_delegated:
        yield Aside("subagent", text(data.get("content")), at, key)
    elif kind == "assistant.message":
        yield from _reply(data, at, key)
    elif kind == "tool.execution_start":
        name = text(data.get("toolName"))
        if not data.get("isUserRequested"):
            yield from call_events(text(data.get("toolCallId")), name, data.get("arguments"), at, KINDS)
    elif kind == "tool.execution_complete":
        yield from result_events(_result(data, at), _REFUSAL, list(_changes(data)))
    elif kind == "permission.completed" and nested(data, "result.kind") == "denied-interactively-by-user":
        if call_id := text(data.get("toolCallId")):
            yield from refusal_events(call_id, text(nested(data, "result.feedback")), at)
    elif kind == "tool.user_requested":
        yield Command(f"!{text(nested(decode_embedded(data.get('arguments')), 'command'))}", at, key)
    elif kind == "abort":
        yield TurnEnded("interrupted", at=at)
    elif kind == "subagent.failed" and row.agent_id:
        yield failure(text(data.get("error")), at)
    elif kind.startswith("session."):
        yield from _session_events(kind.removeprefix("session."), data, session_id, at, key)
    elif kind.partition(".")[0] not in _KNOWN_FAMILIES:
        reading.skip(unknown_type(kind))


def _is_typed(data: Json) -> bool:
    return data.get("source") in (None, "", "user") and data.get("isAutopilotContinuation") is not True


def _reply(data: Json, at: float | None, key: str | None) -> Iterator[Event]:
    is_final = not data.get("toolRequests")
    if model := text(data.get("model")):
        yield Facts(metadata={"model": model})
    yield Reply(text(data.get("content")), at, key, text(data.get("messageId")) or None, is_final)
    if is_final:
        yield TurnEnded()


def _result(data: Json, at: float | None) -> ToolResult:
    output = text(nested(data, "result.content")) or text(nested(data, "error.message"))
    code = integer(nested(data, "shellExecution.exitCode"))
    if footer := _SHELL_FOOTER.search(output, max(0, len(output) - 200)):
        output, code = output[: footer.start()], int(footer[1])
    paths = tuple(text(edit.get("path")) for edit in mappings(data.get("fileEdits")))
    ok = data.get("success") is not False and not code
    return ToolResult(text(data.get("toolCallId")), ok, output or text(data.get("error")), at, paths)


def _changes(data: Json) -> Iterator[FileChanged]:
    """Viewing a file gives a diff too, so go by the files that the result names as edited."""
    kinds = {text(edit.get("path")): edit.get("kind") for edit in mappings(data.get("fileEdits"))}
    if not kinds and nested(data, "toolTelemetry.metrics.linesAdded") is not None:  # an older client
        listed = decode_embedded(nested(data, "toolTelemetry.restrictedProperties.filePaths"))
        kinds = dict.fromkeys(map(text, listed if isinstance(listed, list) else []))
    diffs = _DIFF_START.split(text(nested(data, "result.detailedContent")))[1:]
    for path, kind in kinds.items():
        ending = path.replace("\\", "/").lstrip("/")
        own = (diff for diff in diffs if len(kinds) == 1 or diff.partition("\n")[0].endswith(ending))
        if (diff := next(own, None)) and kind == "create":
            yield FileChanged("", path, after="\n".join(changed_lines(hunks_of(diff), "+")))
        elif diff:
            yield FileChanged("", path, diff.rstrip("\n"))


def _session_events(
    kind: str, data: Json, session_id: str, at: float | None, key: str | None
) -> Iterator[Event]:
    message = text(data.get("message"))
    if kind in ("start", "resume", "context_changed"):
        context = mapping(data.get("context")) or data
        yield Facts(cwd=text(context.get("cwd")), branch=text(context.get("branch")))
    elif kind == "title_changed":
        yield Title(text(data.get("title")))
    elif kind == "error":
        yield failure(message, at, f"{data.get('errorType')} {data.get('statusCode')}")
    elif kind == "task_complete":
        yield Reply(text(data.get("summary")), at, key)
        yield TurnEnded()
    elif kind == "info" and data.get("infoType") == "folder_trust":
        if folder := _TRUSTED_FOLDER.match(message):
            yield Facts(cwd=folder[1])
    elif kind == "info" and (parent := forked_from(data)) and parent != session_id:
        yield Facts(forked_from=parent)
        yield Inherited()


def forked_from(data: Json) -> str | None:
    """The link is only prose: `Forked from "NAME" (ID) as ...`. The name may hold an id too."""
    message = text(data.get("message"))
    if data.get("infoType") != "fork" or not message.startswith("Forked from"):
        return None
    found = re.search(rf'" \(({_UUID})\)', message) or re.search(f"({_UUID})", message)
    return found[1] if found else None

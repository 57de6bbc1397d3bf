"""Factory's Droid: `~/.factory/sessions`, or `$FACTORY_HOME_OVERRIDE/.factory/sessions`."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, field, json

from backtrail.base.regexes import regex
from backtrail.model import Session, ToolKind
from backtrail.sources.base import Reading, Ref, Warn
from backtrail.sources.events import Event, Facts, Prompt, Reply, Title, TodoList, ToolResult, TurnEnded
from backtrail.sources.jsonl_source import JsonlSource
from backtrail.sources.readers.documents import Json
from backtrail.sources.readers.files import fingerprint, read_side_json
from backtrail.sources.readers.format_checks import ExpectedFields
from backtrail.sources.readers.jsonl import Translator
from backtrail.sources.readers.records import unknown_type
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import call_events, failure
from backtrail.sources.readers.values import (
    block_text,
    checklist,
    digest,
    mapping,
    mappings,
    moment,
    nested,
    text,
    todos,
)
from backtrail.sources.readers.wrappers import Wrappers
from backtrail.sources.registration import Registration

_KINDS: dict[str, ToolKind] = {
    "Execute": "shell",
    "Edit": "edit",
    "MultiEdit": "edit",
    "Create": "edit",
    "ApplyPatch": "edit",
    "AskUser": "question",
    "ExitSpecMode": "plan",
    "Task": "subagent",
}
_TOKEN_FIELDS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens")
_BOOKKEEPING = ("compaction_state", "session_end")
_INJECTED = Wrappers(("system-reminder", "system-notification"))
_STOPPED = ("Request interrupted by user", "Request cancelled by user")
_CANCELLED = "Tool execution cancelled by user"
_EXIT_CODE = regex(r"\n*\[Process exited with code (-?\d{1,10})\]\s*\Z")


class Droid(JsonlSource):
    name = "droid"
    label = "Droid"
    programs = ("droid",)
    service_commands = ("daemon", "mcp")
    expected_fields = (
        ExpectedFields("type", "session_start", ("id",), is_usual=True),
        ExpectedFields(
            "type", "message", ("id", "timestamp", "message.role", "message.content"), is_usual=True
        ),
    )

    @property
    def folder(self) -> Path:
        home = self.root.variable("FACTORY_HOME_OVERRIDE") or self.root.home
        return self.root.folder or home / ".factory"

    def folders(self) -> list[Path]:
        return [self.folder / "sessions"]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for ref in super().scan(warn):
            ref.fingerprint += fingerprint(_settings_file(ref))
            yield ref

    def translator(self, ref: Ref, reading: Reading) -> "Transcript":
        return Transcript(reading)

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        transcript = self.translator(ref, reading)
        yield from transcript.events(ref.path)
        settings = mapping(read_side_json(_settings_file(ref)))
        if model := text(settings.get("model")):
            yield Facts(metadata={"model": model})
        yield tokens_used(ref.id, model, transcript.state.last_at, settings.get("tokenUsage"), _TOKEN_FIELDS)

    def resume_argv(self, session: Session) -> list[str]:
        home = self.folder.parent if self.folder.name == ".factory" else None
        profile = self.root.env_prefix(session, "FACTORY_HOME_OVERRIDE", home)
        return [*profile, "droid", "--resume", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["droid", "--", prompt]

    def registration(self) -> Registration:
        return Registration(
            label=self.label,
            servers_file=self.folder / "mcp.json",
            server_fields={"type": "stdio"},
            skills_folder=self.folder / "skills",
        )


def _settings_file(ref: Ref) -> str:
    return ref.path.removesuffix(".jsonl") + ".settings.json"


class State(Struct):
    """`cancelled` are the latest calls that the person ended. Only the turn's outcome says how."""

    last_at: float | None = None
    cancelled: list[int] = field(default_factory=list)


class Transcript(Translator[Json, State]):
    decoder = json.Decoder(Json)
    state_type = State

    def translate(self, record: Json) -> Iterator[Event]:
        kind = text(record.get("type"))
        at = self.state.last_at = moment(record.get("timestamp")) or self.state.last_at
        if kind == "message":
            yield from self._message(mapping(record.get("message")), at, text(record.get("id")))
        elif kind == "session_start":
            yield Facts(cwd=text(record.get("cwd")), parent_id=text(record.get("callingSessionId")))
            if (title := text(record.get("sessionTitle")) or text(record.get("title"))) != "New Session":
                yield Title(_INJECTED.strip(title), by_user=record.get("isSessionTitleManuallySet") is True)
        elif kind == "agent_turn_outcome":
            yield from self._settle(is_refusal=record.get("reason") == "permission_rejected")
            yield _ending(text(record.get("reason")), at)
        elif kind == "todo_state":
            listed = nested(record, "todos.todos") or record.get("todos")
            yield TodoList(checklist(listed) or todos(listed, "content"))
        elif kind not in _BOOKKEEPING:
            self.reading.skip(unknown_type(kind))

    def _message(self, message: Json, at: float | None, key: str) -> Iterator[Event]:
        blocks = mappings(content := message.get("content"))
        said = text(content) or block_text([block for block in blocks if block.get("type") == "text"])
        calls = [block for block in blocks if block.get("type") == "tool_use"]
        if message.get("role") == "assistant":
            yield from self._settle(is_refusal=False)
            yield Reply(said, at, key, final=not calls)
        for call in calls:
            name, listed = text(call.get("name")), nested(call, "input.todos")
            yield from call_events(str(digest(text(call.get("id")))), name, call.get("input"), at, _KINDS)
            if name == "TodoWrite":
                yield TodoList(checklist(listed) or todos(listed, "content"))
        for block in blocks:
            if block.get("type") == "tool_result":
                yield self._result(block, at)
        if message.get("role") == "user" and not key.startswith("context-"):
            if said.strip() in _STOPPED:
                yield TurnEnded("interrupted", at=at)
            elif message.get("visibility") not in ("llm_only", "user_only"):
                yield Prompt(_INJECTED.strip(said), at, key)

    def _result(self, block: Json, at: float | None) -> ToolResult:
        call = digest(text(block.get("tool_use_id")))
        output, ok = block_text(block.get("content")), block.get("is_error") is not True
        if output.removeprefix("Error: ") == _CANCELLED:
            self.state.cancelled.append(call)
            return ToolResult(str(call), None, at=at)
        if footer := _EXIT_CODE.search(output, max(0, len(output) - 100)):
            output, ok = output[: footer.start()], ok and footer[1] == "0"
        return ToolResult(str(call), ok, output, at)

    def _settle(self, *, is_refusal: bool) -> list[ToolResult]:
        calls, self.state.cancelled = self.state.cancelled, []
        return [ToolResult(str(call), False, refused=is_refusal) for call in calls]


def _ending(reason: str, at: float | None) -> TurnEnded:
    if reason == "completed":
        return TurnEnded()
    if re.search("cancel|interrupt|abort|reject", reason):
        return TurnEnded("interrupted", at=at)
    return failure(reason.replace("_", " "), at)

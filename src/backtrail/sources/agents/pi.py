"""Pi: `~/.pi/agent`, or `$PI_CODING_AGENT_DIR`."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from backtrail.base.log import log_ignored
from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.model import Session, ToolKind
from backtrail.sources.base import Reading, Ref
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
    ToolResult,
    TurnEnded,
)
from backtrail.sources.jsonl_source import JsonlSource
from backtrail.sources.readers.branches import Json, TreeState, TreeTranslator
from backtrail.sources.readers.format_checks import ExpectedFields
from backtrail.sources.readers.jsonl import read_objects
from backtrail.sources.readers.records import BROKEN, unknown_type
from backtrail.sources.readers.settings_files import folder_setting
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import call_events, failure, result_events
from backtrail.sources.readers.values import block_text, mapping, mappings, moment, nested, text

EXPECTED_FIELDS = (
    ExpectedFields("type", "session", ("id", "cwd"), is_usual=True),
    ExpectedFields("type", "message", ("timestamp", "message.role"), is_usual=True),
    ExpectedFields("message.role", "user", ("message.content",), is_usual=True),
    ExpectedFields("message.role", "assistant", ("message.content", "message.stopReason")),
    ExpectedFields("message.role", "toolResult", ("message.toolCallId", "message.isError")),
)

_KINDS: dict[str, ToolKind] = {"bash": "shell", "powershell": "shell", "edit": "edit", "write": "edit"}
_BOOKKEEPING = (
    "compaction",
    "context_edit",
    "custom",
    "custom_message",
    "label",
    "model_change",
    "thinking_level_change",
    "usage",
)
_TOKEN_FIELDS = ("input", "output", "cacheRead", "cacheWrite")
_UNTYPED_ROLES = ("system", "custom", "hookMessage", "branchSummary", "compactionSummary")
_SKILL = regex(r'<skill name="([^"\n]+)"[^\n]*>\n.*?\n</skill>', re.DOTALL)
_ATTACHED_FILES = regex(r'(?:<file name="[^\n]*?">.*?</file>\n)+', re.DOTALL)
_PATCHED_PATH = regex(r"--- ([^\t\n]+)")
_ID_IN_NAME = regex(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+)\.jsonl")


class Pi(JsonlSource):
    name = "pi"
    label = "Pi"
    version = 2
    programs = ("pi",)
    agent_shell_id = "pi"
    expected_fields = EXPECTED_FIELDS

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("PI_CODING_AGENT_DIR", ".pi/agent")

    @cached_property
    def _chosen_folder(self) -> Path | None:
        return self.root.variable("PI_CODING_AGENT_SESSION_DIR") or folder_setting(
            self.folder / "settings.json", "sessionDir", self.root.home
        )

    def folders(self) -> list[Path]:
        usual = self.folder / "sessions"
        if self.root.folder and not usual.is_dir():
            usual = self.folder  # a folder that was given to `--session-dir`
        return [self._chosen_folder or usual]

    def session_id(self, path: str) -> str | None:
        return session_id(path)

    def translator(self, ref: Ref, reading: Reading) -> "Transcript":
        return Transcript(reading)

    def resume_argv(self, session: Session) -> list[str]:
        variable = "PI_CODING_AGENT_SESSION_DIR" if self.folders() == [self.folder] else "PI_CODING_AGENT_DIR"
        profile = self.root.env_prefix(session, variable, self.folder)
        return [*profile, "pi", "--session", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        # Even after `--`, an argument that starts with `@` names a file.
        return ["pi", "--", f" {prompt}" if prompt.startswith("@") else prompt]


def session_id(path: str) -> str | None:
    """From the file's name, or else its header. None if it is not a session."""
    if in_name := _ID_IN_NAME.fullmatch(path.replace("\\", "/").rpartition("/")[2]):
        return in_name[1]
    try:
        header = next(read_objects(path, Reading()), {}) if os.path.isfile(path) else {}
    except (OSError, SourceError):
        log_ignored()
        return Path(path).stem  # the read that follows reports it
    return text(header.get("id")) or None if header.get("type") == "session" else None


class State(TreeState):
    # A fork's entries from before this time are copies.
    forked_at: float = 0
    # A compaction does not name its model.
    model: str = ""


class Transcript(TreeTranslator[State]):
    state_type = State
    id_field, parent_field = "id", "parentId"

    def record_events(self, record: Json) -> Iterator[Event]:
        kind, at = text(record.get("type")), moment(record.get("timestamp"))
        # Version 1 has no entry ids.
        key = text(record.get("id")) or None
        if kind == "session":
            parent = text(record.get("parentSession")) or text(record.get("branchedFrom"))
            self.state.forked_at = at or 0 if parent else 0
            yield Facts(cwd=text(record.get("cwd")), forked_from=session_id(parent) if parent else None)
        elif kind == "message":
            message = mapping(record.get("message"))
            yield from self._message(message, at or moment(message.get("timestamp")), key)
        elif kind == "session_info":
            yield Title(text(record.get("name")), by_user=True)
        elif kind == "branch_summary":
            yield Aside("branch summary", text(record.get("summary")), at, key)
        elif kind not in _BOOKKEEPING:
            self.reading.skip(unknown_type(kind))
        request = mapping(record.get("message")) or record
        if "usage" in request:
            self.state.model = text(request.get("model")) or self.state.model
            yield tokens_used(f"{key}/{at}", self.state.model, at, request["usage"], _TOKEN_FIELDS)
        if at and at < self.state.forked_at:
            yield Inherited()

    def _message(self, message: Json, at: float | None, key: str | None) -> Iterator[Event]:
        role, content = text(message.get("role")), message.get("content")
        if role == "user":
            yield Prompt(_typed(block_text(content)), at, key)
        elif role == "assistant":
            yield from _assistant(message, at, key)
        elif role == "toolResult":
            yield from _result(message, at)
        elif role == "bashExecution":
            yield Command(f"!{text(message.get('command'))}", at, key)
        elif role not in _UNTYPED_ROLES:
            self.reading.skip(f"of unknown role {role[:40]!r}" if role else BROKEN)


def _result(message: Json, at: float | None) -> Iterator[Event]:
    call_id, ok = text(message.get("toolCallId")), message.get("isError") is not True
    patch = text(nested(message, "details.patch"))
    changes = [FileChanged(call_id, named[1], patch)] if (named := _PATCHED_PATH.match(patch)) else []
    return result_events(ToolResult(call_id, ok, block_text(message.get("content")), at), None, changes)


def _typed(said: str) -> str:
    """Pi puts a skill's text, or the files named on its command line, in front of the prompt."""
    if skill := _SKILL.match(said):
        return f"/skill:{skill[1]} {said[skill.end() :].strip()}"
    files = _ATTACHED_FILES.match(said)
    return said[files.end() :] if files else said


def _assistant(message: Json, at: float | None, key: str | None) -> Iterator[Event]:
    content, reason = message.get("content"), message.get("stopReason")
    calls = [block for block in mappings(content) if block.get("type") == "toolCall"]
    is_final = not calls and reason not in ("toolUse", "pending", "deferred")
    if model := text(message.get("model")):
        yield Facts(metadata={"model": model})
    yield Reply(block_text(content, "\n\n"), at, key, final=is_final)
    for call in calls:
        yield from call_events(
            text(call.get("id")), text(call.get("name")), call.get("arguments"), at, _KINDS
        )
    if reason == "aborted":
        yield TurnEnded("interrupted", at=at)
    elif reason == "error":
        yield failure(text(message.get("errorMessage")), at)
    elif is_final:
        yield TurnEnded()

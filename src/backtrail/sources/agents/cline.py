"""Cline's command line, and its extension from 4.0: `~/.cline/data/sessions`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backtrail.base.regexes import regex
from backtrail.model import Check, Session, ToolKind
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event, Facts, Inherited, Prompt, Reply, Title, ToolResult, TurnEnded
from backtrail.sources.readers.documents import Document, Json, read_document
from backtrail.sources.readers.files import entries, file_ref, fingerprint, read_side_json
from backtrail.sources.readers.format_checks import ExpectedFields, check_files
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import CallIds, call_events, result_events
from backtrail.sources.readers.values import block_text, mapping, mappings, moment, nested, text
from backtrail.sources.readers.wrappers import Wrappers
from backtrail.sources.registration import Registration

_EXPECTED_FIELDS = (
    ExpectedFields("role", "user", ("content", "ts"), is_usual=True),
    ExpectedFields("role", "assistant", ("content", "metrics.inputTokens")),
)
_KINDS: dict[str, ToolKind] = {
    "run_commands": "shell",
    "editor": "edit",
    "apply_patch": "edit",
    "ask_question": "question",
    "ask_followup_question": "question",
    "spawn_agent": "subagent",
}
_SUFFIX = ".messages.json"
_TOKEN_FIELDS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_TYPED = regex(r"<(user_input|user_command)(?:\s[^<>]*)?>(.*)</\1>", re.DOTALL)
_INJECTED = Wrappers(("mode_notice", "file_content", "environment_details", "system-reminder"))
_REFUSAL = regex(
    r"This tool call was rejected by the user|User rejected the tool call|Tool execution denied by user"
)
_STOPPED = "Command was aborted"


class Cline(Source):
    name = "cline"
    label = "Cline"
    programs = ("cline",)
    service_commands = ("--cline-hub-daemon", "hub", "mcp")

    @property
    def data_folder(self) -> Path:
        return self.root.variable("CLINE_DATA_DIR") or self.root.agent_folder("CLINE_DIR", ".cline") / "data"

    def folders(self) -> list[Path]:
        return [self.root.variable("CLINE_SESSION_DATA_DIR") or self.data_folder / "sessions"]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for folder in entries(self.folders()[0], warn):
            for entry in entries(folder.path, warn):
                if entry.name.endswith(_SUFFIX):
                    # Any transcript but the folder's own is a subagent's.
                    stem = entry.name.removesuffix(_SUFFIX)
                    session_id = stem if stem == folder.name else f"{stem}.{folder.name}"
                    extra = fingerprint(os.path.join(folder.path, f"{folder.name}.json"))
                    yield from filter(None, [file_ref(session_id, entry.path, warn, extra=extra)])

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        folder = Path(ref.path).parent
        manifest = mapping(read_side_json(folder / f"{folder.name}.json"))
        is_subagent = ref.id != folder.name
        fork = {} if is_subagent else mapping(nested(manifest, "metadata.fork"))
        yield Facts(
            cwd=text(manifest.get("cwd")),
            branch=text(nested(manifest, "metadata.git.branch")),
            parent_id=folder.name if is_subagent else None,
            forked_from=text(fork.get("forkedFromSessionId")),
        )
        if not is_subagent:
            yield Title(text(nested(manifest, "metadata.title")))
        conversation, forked_at = _Conversation(), moment(fork.get("forkedAt")) or 0
        for message in _document(ref.path, reading).records:
            yield from conversation.events(message)
            if 0 < (moment(message.get("ts")) or 0) < forked_at:
                yield Inherited()

    def checks(self) -> Iterator[Check]:
        refs = self.scan(lambda _: None)
        return check_files(
            self.name, self.label, refs, _EXPECTED_FIELDS, lambda path: _document(path, Reading()).records
        )

    def resume_argv(self, session: Session) -> list[str]:
        profile = self.root.env_prefix(session, "CLINE_DIR", self.data_folder.parent)
        return [*profile, "cline", "--id", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["cline", "--tui", "--", prompt]

    def registration(self) -> Registration:
        usual = self.data_folder / "settings/cline_mcp_settings.json"
        return Registration(
            label=self.label, servers_file=self.root.variable("CLINE_MCP_SETTINGS_PATH") or usual
        )


def _document(path: str, reading: Reading) -> Document:
    return read_document(path, "messages", {"role", "content"}, reading)


class _Conversation:
    def __init__(self) -> None:
        self._ids = CallIds()

    def events(self, message: Json) -> Iterator[Event]:
        content, at, key = message.get("content"), moment(message.get("ts")), text(message.get("id"))
        blocks = mappings(content)
        said = text(content) or block_text([block for block in blocks if block.get("type") == "text"])
        if message.get("role") == "assistant":
            yield from self._reply(message, said, blocks, at, key)
            return
        for block in blocks:
            if block.get("type") == "tool_result":
                yield from self._result(block, at)
        if typed := _TYPED.search(said):
            yield Prompt(_INJECTED.strip(typed[2]), at, key)
        elif not said.startswith("[SYSTEM") and nested(message, "metadata.userRunSpan") != 0:
            yield Prompt(_INJECTED.strip(said), at, key)

    def _reply(
        self, message: Json, said: str, blocks: list[Json], at: float | None, key: str
    ) -> Iterator[Event]:
        calls = [block for block in blocks if block.get("type") == "tool_use"]
        if model := text(nested(message, "modelInfo.id")):
            yield Facts(metadata={"model": model})
        yield Reply(said, at, key, final=not calls)
        for call in calls:
            call_id, name = self._ids.new(call.get("id")), text(call.get("name"))
            if name == "submit_and_exit":  # the answer of a run with one prompt
                yield Reply(text(nested(call, "input.summary")), at, call_id)
            else:
                yield from call_events(call_id, name, _arguments(call.get("input")), at, _KINDS)
        yield tokens_used(
            key or f"cline/{at}", model, at, message.get("metrics"), _TOKEN_FIELDS, cache_inside=True
        )

    def _result(self, block: Json, at: float | None) -> Iterator[Event]:
        """The content is a report for each command or file, and only that says whether it failed."""
        content = decode_embedded(block.get("content"))
        reports = [
            each for each in mappings(content) or [mapping(content)] if each.keys() & {"success", "error"}
        ]
        lines = [text(report.get(field)) for report in reports for field in ("result", "error")]
        output = "\n".join(filter(None, lines)) if reports else block_text(block.get("content"))
        if block.get("name") == "spawn_agent":
            output = text(nested(content, "text")) or output
        ok = block.get("is_error") is not True and all(report.get("success") for report in reports)
        yield from result_events(
            ToolResult(self._ids.latest(block.get("tool_use_id")), ok, output, at), _REFUSAL
        )
        if any(_STOPPED in text(report.get("error")) for report in reports):
            yield TurnEnded("interrupted", at=at)


def _arguments(given: Any) -> Any:
    """Commands and files to read come in lists."""
    arguments = mapping(given)
    if commands := arguments.get("commands"):
        listed = commands if isinstance(commands, list) else [commands]
        return {"command": "\n".join(text(each) or text(mapping(each).get("command")) for each in listed)}
    if files := mappings(arguments.get("files")):
        return {"path": ", ".join(text(file.get("path")) for file in files)}
    if "insert_line" in arguments:
        return arguments | {"old_text": text(arguments.get("old_text"))}
    return given

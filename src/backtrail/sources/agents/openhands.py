"""The OpenHands command line: `~/.openhands/conversations`, with one file for each event."""

import os
from collections.abc import Iterator
from pathlib import Path

from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.model import Check, Session, ToolKind
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event, Facts, FileChanged, Prompt, Reply, TodoList, ToolResult, TurnEnded
from backtrail.sources.readers.documents import Json
from backtrail.sources.readers.files import (
    entries,
    file_ref,
    fingerprint,
    read_side_json,
    read_side_text,
    watch,
)
from backtrail.sources.readers.format_checks import ExpectedFields, check_files
from backtrail.sources.readers.jsonl import MAX_LINE_BYTES
from backtrail.sources.readers.records import decode_object
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import call_events, failure, refusal_events, result_events
from backtrail.sources.readers.values import (
    block_text,
    integer,
    local_moment,
    mapping,
    mappings,
    nested,
    text,
    todos,
)
from backtrail.sources.registration import Registration

_EXPECTED_FIELDS = (
    ExpectedFields("kind", "MessageEvent", ("source", "timestamp", "llm_message.content"), is_usual=True),
    ExpectedFields("kind", "ActionEvent", ("id", "tool_name", "action")),
    ExpectedFields("kind", "ObservationEvent", ("action_id", "observation")),
)
_KINDS: dict[str, ToolKind] = {
    "terminal": "shell",
    "execute_bash": "shell",
    "file_editor": "edit",
    "str_replace_editor": "edit",
    "apply_patch": "edit",
    "delegate": "subagent",
    "task": "subagent",
}
_TOKEN_FIELDS = ("prompt_tokens", "completion_tokens", "cache_read_tokens", "cache_write_tokens")
_EVENT_FILE = regex(r"event-(\d+)-.*\.json")
_UUID_PARTS = regex(r"(\w{8})(\w{4})(\w{4})(\w{4})(\w{12})")
# What the client gives as the reason when the person typed none.
_NO_REASON = regex(r"User (?:rejected|denied)\b.{0,30}")
_STILL_RUNNING = -1


class OpenHands(Source):
    name = "openhands"
    label = "OpenHands"
    programs = ("openhands",)
    service_commands = ("serve", "mcp", "acp", "web")

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("OPENHANDS_PERSISTENCE_DIR", ".openhands")

    def folders(self) -> list[Path]:
        return [self.root.variable("OPENHANDS_CONVERSATIONS_DIR") or self.folder / "conversations"]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for entry in entries(self.folders()[0], warn):
            parts = _UUID_PARTS.fullmatch(entry.name)
            session_id = "-".join(parts.groups()) if parts else entry.name
            events, state = os.path.join(entry.path, "events"), os.path.join(entry.path, "base_state.json")
            extra = fingerprint(events) + fingerprint(os.path.join(entry.path, "TASKS.json"))
            if os.path.isdir(events) and (ref := file_ref(session_id, state, warn, extra=extra)):
                ref.modified = max(ref.modified, os.path.getmtime(events))
                yield ref

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        # The file holds the agent's settings and secrets too, so only named fields are taken from it.
        state = decode_object(read_side_text(ref.path, MAX_LINE_BYTES), reading)
        model = text(nested(state, "agent.llm.model"))
        yield Facts(
            cwd=text(nested(state, "workspace.working_dir")), metadata={"model": model} if model else {}
        )
        times: dict[str, float | None] = {}
        actions: dict[str, str] = {}
        at = None
        for record in _records(ref.path, reading):
            at = times[text(record.get("llm_response_id"))] = local_moment(record.get("timestamp")) or at
            if record.get("kind") == "ActionEvent":
                actions[text(record.get("tool_call_id"))] = text(record.get("id"))
            call_id = text(record.get("action_id")) or actions.get(text(record.get("tool_call_id")), "")
            yield from _events(record, call_id, at)
        if isinstance(tasks := read_side_json(Path(ref.path).with_name("TASKS.json")), list):
            yield TodoList(todos(tasks, "title"))
        for use, metrics in mapping(nested(state, "stats.usage_to_metrics")).items():
            requests = mappings(nested(metrics, "token_usages"))
            for index, usage in enumerate(requests or mappings([nested(metrics, "accumulated_token_usage")])):
                made_at = times.get(text(usage.get("response_id")) or "unknown", at)
                key = f"{ref.id}/{use}/{index}"
                yield tokens_used(
                    key, usage.get("model") or model, made_at, usage, _TOKEN_FIELDS, cache_inside=True
                )

    def waits_for(self, path: str) -> str | None:
        is_asking = nested(read_side_json(path), "execution_status") == "waiting_for_confirmation"
        return "permission prompt" if is_asking else None

    def checks(self) -> Iterator[Check]:
        refs = self.scan(lambda _: None)
        return check_files(
            self.name, self.label, refs, _EXPECTED_FIELDS, lambda path: _records(path, Reading())
        )

    def resume_argv(self, session: Session) -> list[str]:
        profile = self.root.env_prefix(session, "OPENHANDS_PERSISTENCE_DIR", self.folder)
        return [*profile, "openhands", "--resume", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["openhands", f"--task={prompt}"]

    def registration(self) -> Registration:
        return Registration(label=self.label, servers_file=self.folder / "mcp.json")


def _records(state_file: str, reading: Reading) -> Iterator[Json]:
    problems: list[str] = []
    files = entries(Path(state_file).with_name("events"), problems.append)
    if problems:
        raise SourceError(problems[0])
    numbered = [(int(name[1]), file.path) for file in files if (name := _EVENT_FILE.fullmatch(file.name))]
    for _, path in sorted(numbered):
        if record := decode_object(read_side_text(path, MAX_LINE_BYTES), reading):
            yield record
        else:
            watch(reading, path)  # it may be half written, and the folder's time will not show the rest


def _events(record: Json, call_id: str, at: float | None) -> Iterator[Event]:
    kind, key = record.get("kind"), text(record.get("id"))
    if kind == "MessageEvent":
        said = block_text(nested(record, "llm_message.content"))
        if record.get("source") in ("user", "agent"):
            yield Prompt(said, at, key) if record["source"] == "user" else Reply(said, at, key)
    elif kind == "ActionEvent":
        yield from _action(record, key, at)
    elif kind == "ObservationEvent":
        yield from _observation(mapping(record.get("observation")), call_id, at)
    elif kind == "UserRejectObservation" and record.get("rejection_source", "user") == "user":
        reason = text(record.get("rejection_reason"))
        yield from refusal_events(call_id, "" if _NO_REASON.fullmatch(reason) else reason, at)
    elif kind in ("UserRejectObservation", "AgentErrorEvent"):
        yield ToolResult(
            call_id, False, text(record.get("error")) or text(record.get("rejection_reason")), at
        )
    elif kind == "PauseEvent":
        yield TurnEnded("interrupted", at=at)
    elif kind == "ConversationErrorEvent":
        yield failure(text(record.get("detail")), at, record.get("code"))


def _action(record: Json, key: str, at: float | None) -> Iterator[Event]:
    name, action = text(record.get("tool_name")), mapping(record.get("action"))
    yield Reply(block_text(record.get("thought")), at, key, final=False)
    if name == "finish":
        yield Reply(text(action.get("message")), at, f"{key}/finish")
        yield TurnEnded()
    elif name != "think":
        is_viewing = action.get("command") == "view" and _KINDS.get(name) == "edit"
        # Only the shell's `command` is one. The other tools' says which of their actions is meant.
        arguments = action if _KINDS.get(name) == "shell" else action | {"command": None}
        yield from call_events(key, name, arguments, at, {} if is_viewing else _KINDS)
        if action.get("command") == "plan":
            yield TodoList(todos(action.get("task_list"), "title"))


def _observation(observation: Json, call_id: str, at: float | None) -> Iterator[Event]:
    code = integer(observation.get("exit_code"))
    ok = None if code == _STILL_RUNNING else observation.get("is_error") is not True and not code
    changes = []
    if isinstance(after := observation.get("new_content"), str):
        before = text(observation.get("old_content")) if observation.get("prev_exist") else None
        changes = [FileChanged(call_id, text(observation.get("path")), before=before, after=after)]
    return result_events(ToolResult(call_id, ok, block_text(observation.get("content")), at), None, changes)

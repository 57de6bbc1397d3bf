"""Qwen Code: `~/.qwen`, or `$QWEN_HOME`."""

import os
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from backtrail.base.log import log_ignored
from backtrail.base.processes import is_same_process
from backtrail.model import Session
from backtrail.sources.base import LiveSignal, Reading, Ref, Warn
from backtrail.sources.events import (
    Command,
    Event,
    Facts,
    Inherited,
    Prompt,
    Reply,
    Title,
    TodoList,
    TurnEnded,
)
from backtrail.sources.jsonl_source import JsonlSource
from backtrail.sources.readers.branches import Json, TreeState, TreeTranslator
from backtrail.sources.readers.files import entries, file_ref, fingerprint, read_side_json
from backtrail.sources.readers.format_checks import ExpectedFields
from backtrail.sources.readers.genai import KINDS, outcome_events, spoken_parts, tool_result
from backtrail.sources.readers.records import unknown_type
from backtrail.sources.readers.settings_files import folder_setting
from backtrail.sources.readers.tail import latest_objects
from backtrail.sources.readers.tokens import token_count, tokens_used
from backtrail.sources.readers.tool_calls import call_events, failure
from backtrail.sources.readers.values import digest, integer, mapping, mappings, moment, nested, text, todos
from backtrail.sources.readers.wrappers import Wrappers
from backtrail.sources.registration import Registration

EXPECTED_FIELDS = (
    ExpectedFields("type", "user", ("uuid", "timestamp", "cwd", "message.parts"), is_usual=True),
    ExpectedFields("type", "assistant", ("uuid", "message.parts")),
    ExpectedFields("type", "tool_result", ("message.parts",)),
    ExpectedFields("subtype", "custom_title", ("systemPayload.customTitle",)),
)

# These name a parent, but the next record of the conversation does not name them.
_BESIDE_THE_CHAIN = ("session_artifact_", "session_sources_snapshot", "managed_session_")
_INJECTED = Wrappers(("system-reminder", "task-notification", "qwen:user-prompt-submit-context"))
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# An approved edit is done, and an approved command has started, well within this.
_SECONDS_TO_START = 1.5
_CLOCK_SLACK_SECONDS = 1.5
_WAITS_FOR = {"question": "question", "plan": "plan approval"}
_AGENT_PREFIX = "agent-"
_REPLY_TOKENS = ("promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount")
_TELEMETRY_TOKENS = ("input_token_count", "output_token_count", "cached_content_token_count")


class Whereabouts(NamedTuple):
    """`side_file` holds a session's todos, or a subagent's description."""

    side_file: str
    parent_id: str | None = None
    archived: bool = False


class Qwen(JsonlSource):
    name = "qwen"
    label = "Qwen Code"
    version = 2
    programs = ("qwen",)
    agent_shell_id = "qwen-code"
    expected_fields = EXPECTED_FIELDS

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("QWEN_HOME", ".qwen")

    @cached_property
    def runtime_folder(self) -> Path:
        return (
            self.root.variable("QWEN_RUNTIME_DIR")
            or folder_setting(self.folder / "settings.json", "advanced.runtimeOutputDir", self.root.home)
            or self.folder
        )

    def folders(self) -> list[Path]:
        return [self.runtime_folder / "projects"]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for session_id, path, where in self._transcripts(warn):
            if ref := file_ref(session_id, path, warn, extra=fingerprint(where.side_file), hint=where):
                yield ref

    def _transcripts(self, warn: Warn) -> Iterator[tuple[str, str, Whereabouts]]:
        for project in entries(self.folders()[0], warn):
            for below, archived in (("chats", False), (os.path.join("chats", "archive"), True)):
                for stem, path in _json_lines(os.path.join(project.path, below), warn):
                    todo_file = os.path.join(self.runtime_folder, "todos", f"{stem}.json")
                    yield stem, path, Whereabouts(todo_file, archived=archived)
            for parent in entries(os.path.join(project.path, "subagents"), warn):
                for stem, path in _json_lines(parent.path, warn):
                    meta_file = os.path.join(parent.path, f"{stem}.meta.json")
                    yield stem.removeprefix(_AGENT_PREFIX), path, Whereabouts(meta_file, parent.name)

    def translator(self, ref: Ref, reading: Reading) -> "Transcript":
        return Transcript(reading, ref.hint.parent_id)

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        where: Whereabouts = ref.hint
        yield from super().read(ref, reading)
        yield Facts(archived=where.archived)
        side = mapping(read_side_json(where.side_file))
        if where.parent_id:
            yield Title(text(side.get("description")))
        elif isinstance(side.get("todos"), list):
            yield TodoList(todos(side["todos"], "content"))

    def live(self) -> Iterable[LiveSignal] | None:
        if not (self.folder / "sessions").is_dir():
            return None  # older clients leave no pid files
        return running_sessions(self.folder / "sessions", self.folders()[0])

    def resume_argv(self, session: Session) -> list[str]:
        profile = self.root.env_prefix(session, "QWEN_HOME", self.folder)
        return [*profile, "qwen", "--resume", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["qwen", f"--prompt-interactive={prompt}"]

    def registration(self) -> Registration:
        settings, skills = self.folder / "settings.json", self.folder / "skills"
        return Registration(
            label=self.label, servers_file=settings, allows_comments=True, skills_folder=skills
        )


def _json_lines(folder: str, warn: Warn) -> Iterator[tuple[str, str]]:
    """Transcripts by stem. Side files such as `ID.ledger.jsonl` have a second dot."""
    for entry in entries(folder, warn):
        stem = entry.name.removesuffix(".jsonl")
        if stem != entry.name and ("." not in stem or stem.startswith(_AGENT_PREFIX)):
            yield stem, entry.path


class State(TreeState):
    context: int = 0


class Transcript(TreeTranslator[State]):
    state_type = State
    id_field, parent_field = "uuid", "parentUuid"

    def __init__(self, reading: Reading, parent_id: str | None) -> None:
        super().__init__(reading)
        self._parent_id = parent_id

    def is_node(self, record: Json) -> bool:
        return super().is_node(record) and not text(record.get("subtype")).startswith(_BESIDE_THE_CHAIN)

    def record_events(self, record: Json) -> Iterator[Event]:
        kind, at = text(record.get("type")), moment(record.get("timestamp"))
        key = text(record.get("uuid")) or None
        cwd, branch = text(record.get("cwd")), text(record.get("gitBranch"))
        if (context := digest(f"{cwd}\0{branch}")) != self.state.context:
            self.state.context = context
            yield Facts(cwd=cwd, branch=None if branch == "HEAD" else branch, parent_id=self._parent_id)
        if kind == "user":
            yield from _user(record, at, key)
        elif kind == "assistant":
            yield from _assistant(record, at, key)
        elif kind == "tool_result":
            yield from _results(record, at)
        elif kind == "system":
            yield from _system(text(record.get("subtype")), mapping(record.get("systemPayload")), at, key)
        else:
            self.reading.skip(unknown_type(kind))
        if parent := text(nested(record, "forkedFrom.sessionId")):
            yield Facts(forked_from=parent)
            yield Inherited()


def function_calls(record: Json) -> list[Json]:
    parts = mappings(nested(record, "message.parts"))
    return [call for part in parts if (call := mapping(part.get("functionCall")))]


def answered_calls(record: Json) -> list[str]:
    in_parts = [nested(part, "functionResponse.id") for part in mappings(nested(record, "message.parts"))]
    return list(dict.fromkeys(filter(None, map(text, [nested(record, "toolCallResult.callId"), *in_parts]))))


def request_failure(payload: Json, at: float | None) -> TurnEnded | None:
    """A failed model request shows only in telemetry. The client's side requests do not end a turn."""
    event = mapping(payload.get("uiEvent"))
    is_own = "########" in text(event.get("prompt_id")) and not event.get("subagent_name")
    if event.get("event.name") != "qwen-code.api_error" or not is_own:
        return None
    return failure(text(event.get("error_message")) or text(event.get("error")), at, event.get("status_code"))


def _user(record: Json, at: float | None, key: str | None) -> Iterator[Event]:
    subtype = record.get("subtype")
    is_queued = subtype == "mid_turn_user_message"
    if record.get("provenance") in (None, "real_user") and subtype not in ("notification", "cron"):
        parts = map(_INJECTED.strip, spoken_parts(nested(record, "message.parts")))
        said = text(nested(record, "systemPayload.displayText")) or next(filter(None, parts), "")
        yield Prompt(said, at, key, queued=is_queued)


def _assistant(record: Json, at: float | None, key: str | None) -> Iterator[Event]:
    calls, said = function_calls(record), "".join(spoken_parts(nested(record, "message.parts")))
    if model := text(record.get("model")):
        yield Facts(metadata={"model": model})
    # Records that share a uuid are pieces of one message.
    yield Reply(said, at, key and f"{key}/{digest(said)}", final=not calls)
    usage = record.get("usageMetadata")
    used = tokens_used(key or str(at), model, at, usage, _REPLY_TOKENS, cache_inside=True)
    # Thoughts are inside the output with some providers and outside with others. The total has them once.
    used.output = max(
        used.output, token_count(usage, "totalTokenCount") - token_count(usage, "promptTokenCount")
    )
    yield used
    for call in calls:
        yield from call_events(text(call.get("id")), text(call.get("name")), call.get("args"), at, KINDS)


def _results(record: Json, at: float | None) -> Iterator[Event]:
    outcome = mapping(record.get("toolCallResult"))
    status, display = outcome.get("status"), outcome.get("resultDisplay")
    for call_id in answered_calls(record):
        result = tool_result(call_id, nested(record, "message.parts"), status, at, display)
        yield from outcome_events(result, display)
    if mapping(display).get("type") == "todo_list":
        yield TodoList(todos(mapping(display).get("todos"), "content"))
    if status == "cancelled":
        yield TurnEnded("interrupted", at=at)


def _system(subtype: str, payload: Json, at: float | None, key: str | None) -> Iterator[Event]:
    if subtype == "custom_title":
        yield Title(text(payload.get("customTitle")), by_user=payload.get("titleSource") != "auto")
    elif subtype == "slash_command":
        if payload.get("phase") == "invocation" and payload.get("hiddenInvocation") is not True:
            yield Command(text(payload.get("rawCommand")), at, key)
    elif subtype == "parent_session":
        # Another session started this one, but it is resumed and listed like any other.
        yield Facts(parent_id=text(payload.get("parentSessionId")), kind="main")
    elif subtype == "ui_telemetry" and (failed := request_failure(payload, at)):
        yield failed
    elif subtype == "ui_telemetry":
        yield from _side_request(mapping(payload.get("uiEvent")), at, key)
    elif subtype == "turn_result" and payload.get("state") == "error":
        yield failure(text(nested(payload, "error.message")), at, nested(payload, "error.code"))
    elif subtype == "turn_result":
        yield TurnEnded("interrupted" if payload.get("state") == "cancelled" else "finished", at=at)


def _side_request(event: Json, at: float | None, key: str | None) -> Iterator[Event]:
    """Telemetry repeats each reply's tokens. Only it has those of other requests, such as a compression."""
    if event.get("event.name") == "qwen-code.api_response" and "#" not in text(event.get("prompt_id")):
        yield tokens_used(key or str(at), event.get("model"), at, event, _TELEMETRY_TOKENS, cache_inside=True)


def running_sessions(pid_folder: Path, projects: Path) -> Iterator[LiveSignal]:
    for path in sorted(pid_folder.glob("*.json")):
        # The file also holds `ipcToken`, a secret, so only named fields are taken from it.
        record = mapping(read_side_json(path))
        pid, session_id = integer(record.get("pid")), text(record.get("sessionId"))
        started = moment(record.get("startedAt"))
        if pid and session_id and _is_running(pid, text(record.get("procStart")), started):
            cwd = text(record.get("cwd")) or None
            signal = LiveSignal(id=session_id, state="idle", since=started, pid=pid, cwd=cwd)
            if transcript := _transcript(projects, session_id):
                _judge(signal, transcript, pid, started or 0)
            yield signal


def _is_running(pid: int, proc_start: str, started: float | None) -> bool:
    boot, _, ticks = proc_start.partition(":")
    if not ticks.isdigit():
        return is_same_process(pid, proc_start, started)
    try:
        is_this_boot = _BOOT_ID.read_text().strip() == boot
    except OSError:
        log_ignored()
        is_this_boot = True
    return is_this_boot and is_same_process(pid, ticks, started)


def _transcript(projects: Path, session_id: str) -> Path | None:
    paths = (Path(project, "chats", f"{session_id}.jsonl") for project in entries(projects, lambda _: None))
    return next((path for path in paths if path.is_file()), None)


def _judge(signal: LiveSignal, transcript: Path, pid: int, started: float) -> None:
    """Records from before the process began say nothing: a resume leaves a killed call unanswered."""
    answered: set[str] = set()
    answered_at = None
    for record in latest_objects(transcript):
        kind, at = record.get("type"), moment(record.get("timestamp")) or 0
        if at and at < started:
            return
        if _ends_turn(record):
            signal.since = at
            return
        if kind == "tool_result":
            answered.update(answered_calls(record))
            answered_at = answered_at or at
        elif kind in ("user", "assistant"):
            calls = function_calls(record)
            signal.since = answered_at or at
            signal.state = "working" if calls or kind == "user" else "idle"
            if pending := [call for call in calls if text(call.get("id")) not in answered]:
                _judge_calls(signal, pending, pid, at)
            return


def _ends_turn(record: Json) -> bool:
    return (
        nested(record, "toolCallResult.status") == "cancelled"
        or record.get("subtype") in ("turn_result", "rewind")
        or request_failure(mapping(record.get("systemPayload")), None) is not None
    )


def _judge_calls(signal: LiveSignal, pending: list[Json], pid: int, called_at: float) -> None:
    """A permission prompt is not recorded. It shows as a call that should have started, and has not."""
    kinds = [KINDS.get(text(call.get("name")), "other") for call in pending]
    if reason := next((_WAITS_FOR[kind] for kind in kinds if kind in _WAITS_FOR), None):
        signal.state, signal.reason = "waiting", reason
    elif not _has_child_since(pid, called_at):
        signal.certain = False
        is_overdue = time.time() - (signal.since or called_at) > _SECONDS_TO_START
        if is_overdue and "subagent" not in kinds and {"shell", "edit"} & set(kinds):
            signal.state, signal.reason = "waiting", "permission prompt"


def _has_child_since(pid: int, moment_called: float) -> bool:
    import psutil

    try:
        children = psutil.Process(pid).children(recursive=True)
        return any(child.create_time() >= moment_called - _CLOCK_SLACK_SECONDS for child in children)
    except psutil.NoSuchProcess:
        return True  # a command has only just ended
    except psutil.Error:
        log_ignored()
        return False

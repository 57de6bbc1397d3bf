"""Qwen Code's pid files say which sessions run; the end of each transcript says what they are doing."""

import time
from collections.abc import Iterator
from pathlib import Path

from backtrail.base.processes import is_same_process
from backtrail.sources.agents.qwen.transcript import answered_calls, function_calls, request_failure
from backtrail.sources.base import LiveSignal
from backtrail.sources.readers.branches import Json
from backtrail.sources.readers.files import entries, read_side_json
from backtrail.sources.readers.genai import KINDS
from backtrail.sources.readers.tail import latest_objects
from backtrail.sources.readers.values import integer, mapping, moment, nested, text

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# An approved edit is done, and an approved command has started, well within this.
_SECONDS_TO_START = 1.5
_CLOCK_SLACK_SECONDS = 1.5
_WAITS_FOR = {"question": "question", "plan": "plan approval"}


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
        return False

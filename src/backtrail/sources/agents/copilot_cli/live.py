"""Copilot CLI's `inuse` files say which sessions run; the last events say what they are doing."""

import os
from collections.abc import Iterator
from pathlib import Path

from backtrail.base.log import log_ignored
from backtrail.base.processes import is_same_process
from backtrail.base.processes.files import lock_holders
from backtrail.base.regexes import regex
from backtrail.sources.agents.copilot_cli.transcript import KINDS, Json
from backtrail.sources.base import LiveSignal
from backtrail.sources.readers.files import entries, read_side_json
from backtrail.sources.readers.tail import latest_objects
from backtrail.sources.readers.values import mapping, moment, nested, text

_LOCK_NAME = regex(r"inuse\.(\d{1,10})\.lock")
_AT_REST = ("abort", "session.error", "session.task_complete")
_OPENED_OR_CLOSED = ("session.start", "session.resume", "session.shutdown")
_WAITS_FOR = {"question": "question", "plan": "plan approval"}


def running_sessions(folder: Path) -> Iterator[LiveSignal]:
    for session in entries(folder / "session-state", lambda _: None):
        for entry in entries(session.path, lambda _: None):
            if (lock := _LOCK_NAME.fullmatch(entry.name)) and (
                opened := _held_since(entry.path, int(lock[1]))
            ):
                signal = LiveSignal(id=session.name, state="idle", since=opened, pid=int(lock[1]))
                events = Path(session, "events.jsonl")
                _judge(signal, events)
                _apply_terminal_flag(signal, folder / "open-sessions-state.json")
                if signal.state == "idle" and signal.since == opened:
                    from backtrail.sources.agents.copilot_cli.side_files import read_workspace

                    signal.cwd = (read_workspace(events.parent) or {}).get("cwd")
                yield signal


def _held_since(lock: str, pid: int) -> float | None:
    """A kill leaves both files. The pid must be older than its file, and the lock must still be held."""
    try:
        opened = os.stat(lock).st_mtime
    except OSError:
        log_ignored()
        return None
    if not is_same_process(pid, started_by=opened):
        return None
    hold = f"{lock.removesuffix('lock')}hold"  # older clients have none
    return opened if not os.path.isfile(hold) or lock_holders([hold], ("copilot",)) else None


def _judge(signal: LiveSignal, events: Path) -> None:
    """Go back to the model's last message. Anything asked since and not answered is on the screen."""
    answered: set[str] = set()
    last_answer = None
    for record in latest_objects(events):
        kind, data, at = record.get("type"), mapping(record.get("data")), moment(record.get("timestamp"))
        is_own = not record.get("agentId") and not data.get("parentToolCallId")
        if kind in ("permission.completed", "tool.execution_complete"):
            answered.add(text(data.get("requestId" if kind == "permission.completed" else "toolCallId")))
            last_answer = last_answer or (at if kind == "permission.completed" else None)
        elif reason := _open_request(kind, data, answered):
            signal.state, signal.reason, signal.since = "waiting", reason, at
            request = mapping(data.get("permissionRequest"))
            signal.detail = text(request.get("fullCommandText")) or text(request.get("fileName")) or None
            return
        elif kind in _OPENED_OR_CLOSED:
            return
        elif is_own and kind in (*_AT_REST, "user.message", "assistant.message"):
            is_working = kind == "user.message" or bool(data.get("toolRequests"))
            signal.state, signal.since = "working" if is_working else "idle", last_answer or at
            return


def _open_request(kind: object, data: Json, answered: set[str]) -> str | None:
    if kind == "permission.requested":
        ids = {text(data.get("requestId")), text(nested(data, "permissionRequest.toolCallId"))} - {""}
        return None if ids & answered else "permission prompt"
    if kind == "tool.execution_start" and text(data.get("toolCallId")) not in answered:
        return _WAITS_FOR.get(KINDS.get(text(data.get("toolName")), "other"))
    return None


def _apply_terminal_flag(signal: LiveSignal, path: Path) -> None:
    """A turn that ends without a reply, as after a refusal, shows only here."""
    if signal.state == "working":
        flags = mapping(mapping(read_side_json(path)).get(signal.id))
        refreshed = moment(flags.get("refreshedAt")) or 0
        if flags.get("working") is False and refreshed >= (signal.since or 0):
            signal.state = "idle"

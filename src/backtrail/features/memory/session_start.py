"""Running as an agent's session-start hook: reading what it sends, and never holding it up."""

import os
import select
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from msgspec import DecodeError, json

from backtrail.base.log import ignoring, log_step
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.notes.projects import link_by_name
from backtrail.core.notes.sync import sync_notes
from backtrail.core.workspace import Workspace
from backtrail.store.rescrub import is_outdated

# Counted in processor time, so that a busy machine gets the same brief, only later.
_CATCH_UP_CPU_SECONDS = 0.07
_CATCH_UP_WALL_SECONDS = 0.7
_INPUT_WAIT_SECONDS = 0.02
_THREAD_WAIT_SECONDS = 0.25
_MAX_INPUT_BYTES = 1 << 16


class HookInput(NamedTuple):
    session_id: str | None = None
    folder: str | None = None
    # Cursor ignores plain text, and takes {"additional_context": ...}.
    wants_json: bool = False


def read_hook_input(descriptor: int = 0) -> HookInput:
    """What the agent wrote to stdin. A terminal, or a pipe that stays silent, is not waited for."""
    sent: Any = None
    with ignoring(OSError, DecodeError, ValueError, RecursionError):
        if not os.isatty(descriptor):
            sent = json.decode(_read_if_sent(descriptor))
    if not isinstance(sent, dict):
        return HookInput()
    roots = sent.get("workspace_roots")
    return HookInput(
        session_id=_first_text(sent.get("session_id"), sent.get("conversation_id")),
        folder=_first_text(sent.get("cwd"), *(roots if isinstance(roots, list) else ())),
        wants_json="cursor_version" in sent or roots is not None,
    )


def _read_if_sent(descriptor: int) -> bytes:
    try:
        is_ready = select.select([descriptor], [], [], _INPUT_WAIT_SECONDS)[0]
    except OSError:  # on Windows it takes only sockets
        received: list[bytes] = []
        start_quietly(lambda: received.append(os.read(descriptor, _MAX_INPUT_BYTES))).join(
            _THREAD_WAIT_SECONDS
        )
        return b"".join(received)
    return os.read(descriptor, _MAX_INPUT_BYTES) if is_ready else b""


def _first_text(*values: object) -> str | None:
    return next((value for value in values if isinstance(value, str) and value), None)


def catch_up_briefly(env: Mapping[str, str]) -> bool:
    """Read new notes and sessions for a moment, and return whether that was all of them.

    One read of a huge file, or a locked store, can outlast any budget. So the work runs in a thread that is
    left behind, and the process must end with `os._exit`. The store takes that as it takes kill -9.
    """
    finished: list[bool] = []
    worker = start_quietly(lambda: finished.append(_catch_up(env)))
    cpu_limit = time.process_time() + _CATCH_UP_CPU_SECONDS
    wall_limit = time.monotonic() + _CATCH_UP_WALL_SECONDS
    while worker.is_alive() and time.process_time() < cpu_limit and time.monotonic() < wall_limit:
        worker.join(0.005)
    return finished == [True]


def _catch_up(env: Mapping[str, str]) -> bool:
    with Workspace(env) as workspace:
        # Scrubbing again starts over when it is cut short, so it is left to a command with time.
        if is_outdated(workspace.store, workspace.clean):
            return False
        sync_notes(workspace, deadline=time.monotonic() + _CATCH_UP_CPU_SECONDS / 2)
        report = workspace.refresh(RefreshOptions(budget=_CATCH_UP_WALL_SECONDS, wait=0))
        link_by_name(workspace)
        return report.complete


def start_quietly(work: Callable[[], object]) -> threading.Thread:
    """Whatever goes wrong is only logged, for `-v`."""

    def run() -> None:
        try:
            work()
        except Exception as error:
            log_step(f"gave up: {type(error).__name__}: {error}")

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread

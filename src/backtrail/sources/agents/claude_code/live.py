"""Claude Code's status files, one for each running process."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backtrail.base.processes import is_same_process
from backtrail.model import LiveState
from backtrail.sources.base import LiveSignal
from backtrail.sources.readers.files import read_side_json
from backtrail.sources.readers.values import integer, mapping, moment, text

_STATES: dict[str, LiveState] = {"busy": "working", "waiting": "waiting", "idle": "idle", "shell": "idle"}
_START_SECONDS = 5


def running_sessions(folder: Path) -> Iterator[LiveSignal]:
    # The `.key` files in the same folder are secrets and stay unopened.
    for path in sorted((folder / "sessions").glob("*.json")):
        status = mapping(read_side_json(path))
        pid, session_id = integer(status.get("pid")), text(status.get("sessionId"))
        started, proc_start = moment(status.get("startedAt")), str(status.get("procStart") or "")
        if pid is None or not session_id:
            continue
        state = text(status.get("status"))
        # An exit or a hang-up removes the file. A kill or a crash leaves it as it was.
        died = not is_same_process(pid, proc_start, started)
        if died and state not in ("busy", "waiting"):
            continue
        reasons = {"waiting": text(status.get("waitingFor")) or "input needed", "shell": "background shell"}
        job = text(status.get("jobId")) if status.get("kind") == "bg" else ""
        since = moment(status.get("statusUpdatedAt")) or moment(status.get("updatedAt")) or started
        metadata: dict[str, Any] = {"job_id": job} if job.isalnum() else {}
        # Older versions never write `promptedAt`, so its absence alone proves nothing.
        if (
            state == "idle"
            and "promptedAt" not in status
            and since
            and started
            and 0 < since - started < _START_SECONDS
        ):
            metadata["unprompted"] = True
        yield LiveSignal(
            id=session_id,
            state=_STATES.get(state, "idle"),
            certain=_shares_pids(text(status.get("pidDomain"))) if died else state in _STATES,
            reason=reasons.get(state),
            since=since,
            pid=pid,
            cwd=text(status.get("cwd")) or None,
            name=text(status.get("name")) or None,
            detached=job.isalnum(),
            died=died,
            metadata=metadata,
        )


def _shares_pids(domain: str) -> bool:
    """False for a process in a container, which looks dead from here whether or not it is."""
    own = "/proc/self/ns/pid"
    return ":pid:[" not in domain or (os.path.islink(own) and domain.endswith(os.readlink(own)))

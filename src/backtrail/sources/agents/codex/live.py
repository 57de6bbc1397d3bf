"""The threads that Codex has loaded: a held lock, the rollout's last turn and the server's word."""

import os
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from backtrail.base.log import log_ignored
from backtrail.base.processes import start_time
from backtrail.base.processes.files import open_files
from backtrail.base.processes.table import Process, clients, own_processes, read_process, working_folder
from backtrail.sources.agents.codex.last_turn import LastTurn, read_last_turn
from backtrail.sources.agents.codex.server import thread_statuses
from backtrail.sources.base import URGENCY, LiveSignal, Reading
from backtrail.sources.readers.files import fingerprint
from backtrail.sources.readers.values import mapping, text

_FLAG_REASONS = {"waitingOnApproval": "permission prompt", "waitingOnUserInput": "input needed"}


class _Thread(NamedTuple):
    id: str
    pid: int | None
    holder: Process | None
    cwd: str | None
    parent_id: str | None
    turn: LastTurn


_rollouts: dict[str, str] = {}


def loaded_threads(
    folder: Path, held: Mapping[str, int], programs: Collection[str], services: Collection[str]
) -> list[LiveSignal]:
    """`held` gives the pid behind each held lock. A thread has no rollout until its first prompt."""
    threads = [thread for lock, pid in held.items() if (thread := _read_thread(folder, lock, pid))]
    statuses = thread_statuses(folder, [thread.id for thread in threads if thread.turn.is_open])
    signals = {thread.id: _signal(thread, statuses.get(thread.id, {})) for thread in threads}
    if shared := [thread for thread in threads if thread.holder and "--managed-daemon" in thread.holder.argv]:
        terminals = clients(own_processes(), programs, services)
        for thread in shared:
            signals[thread.id].detached = not any(_may_show(terminal, thread) for terminal in terminals)
    _fold_subagents(threads, signals)
    return list(signals.values())


def _signal(thread: _Thread, status: dict[str, Any]) -> LiveSignal:
    turn = thread.turn
    signal = LiveSignal(id=thread.id, state="idle", since=turn.since, pid=thread.pid, cwd=thread.cwd)
    waiting = structs.replace(signal, state="waiting", since=turn.called_at or turn.since)
    if not turn.is_open:
        # Neither the rollout nor the server says whether the plan's dialog was dismissed.
        if turn.proposes_plan:
            return structs.replace(waiting, reason="plan approval", certain=False)
        return structs.replace(
            signal, reason=turn.parting_question and "asked a question", detail=turn.parting_question
        )
    if status.get("type") == "active":
        flags = status.get("activeFlags")
        for flag, reason in _FLAG_REASONS.items():
            if isinstance(flags, list) and flag in flags:
                return structs.replace(waiting, reason=reason)
    elif status.get("type") in ("idle", "systemError") or _was_resumed_since(thread):
        return signal
    elif turn.asks_user:
        return structs.replace(waiting, reason="input needed")
    elif turn.asks_approval:
        return structs.replace(waiting, reason="permission prompt", certain=False)
    return structs.replace(signal, state="working")


def _was_resumed_since(thread: _Thread) -> bool:
    """A turn that was killed stays open in the rollout when its thread is resumed."""
    if not thread.holder or "resume" not in thread.holder.argv:
        return False
    return (start_time(thread.holder.pid) or 0) > (thread.turn.called_at or thread.turn.since or 0)


def _may_show(terminal: Process, thread: _Thread) -> bool:
    if thread.id in terminal.argv or not thread.cwd or thread.cwd in terminal.argv:
        return True
    # A picker or -C can lead anywhere.
    if {"resume", "fork", "-C", "--cd"} & set(terminal.argv) and not any(
        len(word) == len(thread.id) for word in terminal.argv
    ):
        return True
    return working_folder(terminal.pid) == os.path.realpath(thread.cwd)


def _fold_subagents(threads: list[_Thread], signals: dict[str, LiveSignal]) -> None:
    """A subagent's prompt appears in its parent's terminal."""
    parents = {thread.id: thread.parent_id for thread in threads if thread.parent_id}
    for child_id, root_id in parents.items():
        for _ in parents:
            root_id = parents.get(root_id, root_id)
        child, root = signals.pop(child_id), signals.get(root_id)
        if root and URGENCY[child.state] < URGENCY[root.state]:
            signals[root_id] = structs.replace(child, id=root_id, cwd=root.cwd, detached=root.detached)


def _read_thread(folder: Path, lock: str, pid: int) -> _Thread | None:
    thread_id = Path(lock).stem
    if not (path := _find_rollout(folder, lock, pid)):
        return None
    try:
        cwd, parent_id = _origin(path, os.path.getsize(path) > 0)
        turn = read_last_turn(path, fingerprint(path))
    except OSError:
        log_ignored()
        return None  # the refresh reports it
    # A holder in another pid namespace has no pid here.
    return _Thread(thread_id, pid if pid > 0 else None, read_process(pid), cwd, parent_id, turn)


def _find_rollout(folder: Path, lock: str, pid: int) -> str | None:
    known = _rollouts.get(lock)
    if not known or not os.path.isfile(known):
        ending, opened = f"-{Path(lock).stem}.jsonl", open_files(pid) if pid > 0 else []
        found = [path for path in opened if path.endswith(ending)]
        # A server keeps its rollouts open, so after one search its open files are enough.
        if not found and (known is None or not any(path.endswith(".sqlite") for path in opened)):
            walk = os.walk(folder / "sessions")
            found = [
                os.path.join(day, name) for day, _, names in walk for name in names if name.endswith(ending)
            ]
        _rollouts[lock] = found[0] if found else ""
    return _rollouts[lock] or None


@lru_cache(maxsize=256)
def _origin(path: str, _is_written: bool) -> tuple[str | None, str | None]:
    """The thread's folder and, for a subagent or reviewer, its parent."""
    from backtrail.sources.readers.jsonl import read_objects

    meta = mapping(next(read_objects(path, Reading()), {}).get("payload"))
    subagent = mapping(meta.get("source")).get("subagent")
    spawn = mapping(mapping(subagent).get("thread_spawn"))
    parent = text(meta.get("parent_thread_id")) or text(spawn.get("parent_thread_id"))
    is_child = subagent or meta.get("thread_source") in ("subagent", "guardian_review")
    return text(meta.get("cwd")) or None, parent if parent and is_child else None

"""The session of the agent that is asking, which must not be told its own question as history."""

import os
import time
from typing import NamedTuple

from backtrail.base.processes.table import read_process
from backtrail.core.live.signals import live_signals
from backtrail.core.workspace import Workspace
from backtrail.model import Turn
from backtrail.store.sessions import SessionRow, every_session
from backtrail.store.turns import last_turns

# A call may have waited this long for the user's approval.
_RECENT_SECONDS = 3600
_MOST_ANCESTORS = 8


class Caller(NamedTuple):
    """Its present turn begins with `prompt`. `earlier` are the request and the reply before that."""

    row: SessionRow
    prompt: Turn
    earlier: list[Turn]


def find_callers(workspace: Workspace) -> list[Caller]:
    """Sessions in mid-turn that are waiting on a call to backtrail, or whose process started this one.

    The protocol does not say who calls, and an agent may not have written its call to disk yet.
    """
    workspace.ensure_fresh()
    store, ancestors = workspace.store, _ancestors()
    above = {identity for identity, signal in live_signals(workspace).items() if signal.pid in ancestors}
    callers = []
    for row in every_session(store, time.time() - _RECENT_SECONDS):
        prompts = last_turns(store, row.pk, "user", limit=2) if row.ending in ("open", "unanswered") else []
        if row.host or not prompts:
            continue
        calls = last_turns(store, row.pk, "tool", kind="recall", limit=5)
        is_waiting = any(call.status is None and call.number > prompts[0].number for call in calls)
        if is_waiting or (row.source, row.id) in above:
            replies = last_turns(store, row.pk, "assistant", limit=50)
            reply = [turn for turn in replies if turn.number < prompts[0].number][:1]
            callers.append(Caller(row, prompts[0], prompts[1:] + reply))
    return callers


def _ancestors() -> set[int]:
    found = [os.getppid()]
    while len(found) < _MOST_ANCESTORS and (process := read_process(found[-1])):
        found.append(process.parent)
    return set(found)

"""Upkeep that rides on ordinary commands. Each function returns lines to tell the user."""

import time
from collections.abc import Callable

from msgspec import Struct

from backtrail.base.clock import DAY
from backtrail.base.text.prose import count
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.workspace import Workspace
from backtrail.store.sessions import count_sessions


def after_recap(workspace: Workspace) -> list[str]:
    return [*auto_prune(workspace), *suggest_schedule(workspace)]


def auto_prune(workspace: Workspace) -> list[str]:
    """With `auto_prune = true`, prune at most once a day."""
    store = workspace.store
    if not workspace.settings.auto_prune or abs(time.time() - (store.meta("upkeep.pruned_at") or 0)) < DAY:
        return []
    from backtrail.features.upkeep.prune import prune

    # The recap reads only its window, and a verdict on a stale row could drop a session in use.
    if not workspace.refresh().complete:
        return []
    dropped = prune(workspace).dropped
    store.set_meta("upkeep.pruned_at", time.time())
    return [f"Pruned {count(dropped, 'session')}, as auto_prune is on."] if dropped else []


def suggest_schedule(workspace: Workspace) -> list[str]:
    """Once, when there is history to lose."""
    store = workspace.store
    if store.meta("upkeep.suggested_schedule") or not count_sessions(store):
        return []
    from backtrail.features.upkeep.schedule import Scheduler

    store.set_meta("upkeep.suggested_schedule", 1)
    scheduler = Scheduler(workspace)
    if not scheduler.is_supported or "hourly" in scheduler.installed():
        return []
    return ["Tip: agents delete old transcripts. `backtrail schedule --hourly` saves them before that."]


class Indexed(Struct):
    """`sessions` are stored in all, and `changed` of them were read just now."""

    sessions: int
    changed: int


def index_now(workspace: Workspace, *, full: bool, say: Callable[[str], object]) -> Indexed:
    """Read all history, prune it if the settings ask for that, and index its words."""
    from backtrail.features.search.indexing import catch_up

    report = workspace.refresh(RefreshOptions(full=full, wait=None))
    for line in auto_prune(workspace):
        say(line)
    workspace.complete = catch_up(workspace, wait=None) and report.complete
    return Indexed(count_sessions(workspace.store), report.changed)

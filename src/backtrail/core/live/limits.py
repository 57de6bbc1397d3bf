"""How near each usage limit is, as the agents last said."""

import time

from backtrail.base.clock import age, duration
from backtrail.core.workspace import Workspace
from backtrail.model import Limit
from backtrail.store.work import load_limits


def current_limits(workspace: Workspace) -> list[Limit]:
    """A window that has reset since is left out: nothing is known of the new one."""
    shown = workspace.settings.sources
    return [
        limit
        for limit in load_limits(workspace.store)
        if _end(limit) > time.time() and (shown is None or limit.source in shown)
    ]


def limit_line(workspace: Workspace, limit: Limit) -> str:
    """`Codex: 62% of the 5-hour limit used, resets in 2 h (seen 4 min ago)`."""
    resets = f", resets in {duration(limit.resets_at.timestamp() - time.time())}" if limit.resets_at else ""
    used = f"{limit.used_percent:.0f}% of the {window_name(limit.window_minutes)} limit used"
    return f"{workspace.sources.label(limit.source)}: {used}{resets} (seen {age(limit.seen_at)})"


def window_name(minutes: int) -> str:
    # Some versions of Codex report a window as a minute short.
    hours = round(minutes / 60)
    if abs(minutes - hours * 60) > 1 or not hours:
        return f"{minutes}-minute"
    if hours % 24:
        return f"{hours}-hour"
    return {24: "daily", 168: "weekly"}.get(hours, f"{hours // 24}-day")


def _end(limit: Limit) -> float:
    if limit.resets_at:
        return limit.resets_at.timestamp()
    return limit.seen_at.timestamp() + limit.window_minutes * 60

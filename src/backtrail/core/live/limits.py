"""How near each usage limit is, as the agents last said."""

import time
from datetime import UTC, datetime

from backtrail.base.clock import age, duration, to_datetime
from backtrail.base.text.amounts import window_name
from backtrail.core.live.status_line import remembered_limits
from backtrail.core.workspace import Workspace
from backtrail.model import Limit
from backtrail.sources import status_line
from backtrail.store.work import load_limits


def current_limits(workspace: Workspace) -> list[Limit]:
    """A window that has reset since is left out: nothing is known of the new one."""
    reported = [
        Limit(
            source=status_line.SOURCE,
            window_minutes=seen.window_minutes,
            used_percent=seen.used_percent,
            resets_at=to_datetime(seen.resets_at),
            seen_at=datetime.fromtimestamp(round(seen.at, 3), UTC),
        )
        for seen in remembered_limits(workspace.paths)
    ]
    by_age = sorted(load_limits(workspace.store) + reported, key=lambda limit: limit.seen_at)
    latest = {(limit.source, limit.window_minutes): limit for limit in by_age}
    shown = workspace.settings.sources
    return [
        limit
        for _, limit in sorted(latest.items())
        if _end(limit) > time.time() and (shown is None or limit.source in shown)
    ]


def limit_line(workspace: Workspace, limit: Limit) -> str:
    """`Codex: 62% of the 5-hour limit used, resets in 2 h (seen 4 min ago)`."""
    resets = f", resets in {duration(limit.resets_at.timestamp() - time.time())}" if limit.resets_at else ""
    used = f"{limit.used_percent:.0f}% of the {window_name(limit.window_minutes)} limit used"
    return f"{workspace.sources.label(limit.source)}: {used}{resets} (seen {age(limit.seen_at)})"


def _end(limit: Limit) -> float:
    if limit.resets_at:
        return limit.resets_at.timestamp()
    return limit.seen_at.timestamp() + limit.window_minutes * 60

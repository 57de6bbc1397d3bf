"""How full the model's context is, and why a turn failed."""

import re
from typing import Any

from backtrail.sources.events import TurnEnded

_LIMIT = re.compile(r"(?i)quota|(?:usage|rate)[ _-]?limit|monthly .{0,40}limit")


def context_metadata(used: Any, window: Any = 100) -> dict[str, float]:
    """`context_percent`, if both numbers are known."""
    if type(used) in (int, float) and type(window) in (int, float) and used >= 0 and window > 0:
        return {"context_percent": round(100 * min(used, window) / window, 1)}
    return {}


def failure(message: str, at: float | None = None, *, is_limit: bool = False) -> TurnEnded:
    return TurnEnded("limit" if is_limit or _LIMIT.search(message) else "error", message or None, at)

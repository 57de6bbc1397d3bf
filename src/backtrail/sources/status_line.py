"""The usage limits that Claude Code gives to its status-line command, and never writes to disk."""

from msgspec import DecodeError, Struct, json

from backtrail.sources.events import LimitSeen

SOURCE = "claude-code"


class _Window(Struct):
    used_percentage: float | None = None
    resets_at: float | None = None


class _Limits(Struct):
    five_hour: _Window | None = None
    seven_day: _Window | None = None


class _Input(Struct):
    rate_limits: _Limits | None = None


def limits_in(content: bytes, now: float) -> list[LimitSeen]:
    """There are none with an API key, or before the first reply."""
    try:
        limits = json.decode(content, type=_Input).rate_limits or _Limits()
    except (DecodeError, UnicodeError):
        return []
    return [
        LimitSeen(
            window_minutes=minutes, used_percent=window.used_percentage, resets_at=window.resets_at, at=now
        )
        for minutes, window in ((5 * 60, limits.five_hour), (7 * 24 * 60, limits.seven_day))
        if window
        and window.used_percentage is not None
        and 0 <= (window.resets_at or 0) <= now + 120 * minutes
    ]

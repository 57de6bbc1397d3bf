"""Times: stored as epoch seconds, published in UTC, typed and shown in the local zone."""

import time
from datetime import UTC, datetime, timedelta

from backtrail.base.regexes import regex
from backtrail.errors import InputError

DAY = 86_400
# The calendar module's follow the locale.
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
SHORT_MONTHS = tuple(name[:3] for name in MONTHS)
_UNIT_SECONDS = {"m": 60, "h": 3600, "d": DAY, "w": 7 * DAY, "mo": 30 * DAY, "y": 365 * DAY}
_SPAN = regex(r"(\d{1,6}) ?(mo|[mhdwy])")
_NAMED_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}


def to_datetime(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(round(seconds, 3), UTC)


def parse_moment(text: str, *, ahead: bool = False, end_of_day: bool = False) -> float:
    """Read a date, a time or a span such as `3d`, which counts back from now unless `ahead`."""
    typed = text.strip().lower()
    if span := _SPAN.fullmatch(typed):
        seconds = int(span[1]) * _UNIT_SECONDS[span[2]]
        return time.time() + (seconds if ahead else -seconds)
    try:
        if typed in _NAMED_DAYS:
            day = datetime.now().astimezone().date() + timedelta(days=_NAMED_DAYS[typed])
            typed = day.isoformat()
        moment = datetime.fromisoformat(typed.upper())
        if end_of_day and len(typed) <= len("2026-01-31"):
            moment += timedelta(days=1)
        return moment.timestamp()
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{text!r} is not a date or an age. Write a date such as 2026-03-31, or a span such as 3d or 2w."
        ) from None


def duration(seconds: float) -> str:
    """A span in its largest unit: `45 s`, `12 min`, `3 h`, `2 days`."""
    whole = max(0, int(seconds))
    if whole < 60:
        return f"{whole} s"
    if whole < 3600:
        return f"{whole // 60} min"
    if whole < 2 * DAY:
        return f"{whole // 3600} h"
    return f"{whole // DAY} days"


def elapsed(moment: datetime) -> str:
    return duration(time.time() - moment.timestamp())


def age(moment: datetime | None) -> str:
    if moment is None:
        return "undated"
    return "just now" if time.time() - moment.timestamp() < 60 else f"{elapsed(moment)} ago"

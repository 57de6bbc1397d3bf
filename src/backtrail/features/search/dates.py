"""The period that a query hints at, such as "last Tuesday" or "in March"."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from backtrail.base.clock import MONTHS, SHORT_MONTHS
from backtrail.base.regexes import regex

_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_NUMBERS = ["a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]

_MONTH = f"(?P<month>{'|'.join(MONTHS + SHORT_MONTHS)}|sept)"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r",? (?P<year>(?:19|20)[0-9]{2})"
# The most exact first. A month alone is no hint, since "may" and "march" are also verbs.
_PATTERNS = (
    r"(?P<year>[0-9]{4})-(?P<number>[0-9]{2})-(?P<day>[0-9]{2})",
    rf"{_DAY} (?:of )?{_MONTH}(?:{_YEAR})?",
    rf"{_MONTH} {_DAY}(?:{_YEAR})?",
    rf"{_MONTH}{_YEAR}",
    rf"(?:in|during|from|of|early|mid|late|(?P<last>last)) {_MONTH}",
    rf"(?:(?P<last>last) |on |this )?(?P<weekday>{'|'.join(_WEEKDAYS)})",
    rf"(?P<count>[0-9]{{1,3}}|{'|'.join(_NUMBERS)}) (?P<unit>day|week|month|year)s? ago",
    r"(?:(?P<last>last)|this) (?P<unit>week|month|year|night|morning|afternoon)",
    r"(?P<last>yesterday)|today",
)
_HAS_CUE = regex(
    "|".join([*SHORT_MONTHS, "day", "week", "month", "year", "night", "morning", "noon", "-[0-9]"])
)


class DateHint(NamedTuple):
    """`span` is where it stands in the query; `start` and `end` are epoch seconds."""

    span: tuple[int, int]
    start: float
    end: float


def find_date_hint(text: str, today: date) -> DateHint | None:
    if not _HAS_CUE.search(text.lower()):
        return None
    for pattern in _PATTERNS:
        if match := re.search(rf"(?<![^\s(])(?:{pattern})(?![\w/-]|\.\w)", text, re.IGNORECASE | re.ASCII):
            fields = {name: value.lower() for name, value in match.groupdict().items() if value}
            try:
                first, after = (datetime.combine(day, time()).timestamp() for day in _period(fields, today))
            except (ValueError, OverflowError, OSError):  # 31 February
                continue
            return DateHint(match.span(), first, after)
    return None


def _period(fields: dict[str, str], today: date) -> tuple[date, date]:
    is_last = "last" in fields
    if "month" in fields or "number" in fields:
        return _calendar_period(fields, today)
    if "weekday" in fields:
        back = (today.weekday() - _WEEKDAYS.index(fields["weekday"])) % 7
        return _days(today - timedelta(days=back or 7 * is_last), 1)
    count = fields.get("count", str(int(is_last)))
    ago = int(count) if count.isdigit() else _NUMBERS.index(count) + 1
    match fields.get("unit"):
        case "week":
            return _days(today - timedelta(days=today.weekday(), weeks=ago), 7)
        case "month":
            return _month(today.year, today.month - ago)
        case "year":
            return date(today.year - ago, 1, 1), date(today.year - ago + 1, 1, 1)
        case _:
            return _days(today - timedelta(days=ago), 1)


def _calendar_period(fields: dict[str, str], today: date) -> tuple[date, date]:
    """Without a year, it is the latest one that is not in the future."""
    month = int(fields["number"]) if "number" in fields else SHORT_MONTHS.index(fields["month"][:3]) + 1
    day = int(fields.get("day", 1))
    is_ahead = (month, day) > (today.month, today.day) or ("last" in fields and month == today.month)
    year = int(fields.get("year", today.year - is_ahead))
    return _days(date(year, month, day), 1) if "day" in fields else _month(year, month)


def _days(first: date, count: int) -> tuple[date, date]:
    return first, first + timedelta(days=count)


def _month(year: int, month: int) -> tuple[date, date]:
    first, after = (divmod(year * 12 + number, 12) for number in (month - 1, month))
    return date(first[0], first[1] + 1, 1), date(after[0], after[1] + 1, 1)

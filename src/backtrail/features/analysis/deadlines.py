"""Which words name a deadline, when it falls, and which deadlines a later one has moved."""

import calendar
import re
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from backtrail.base.regexes import regex
from backtrail.features.analysis.documents.dates import find_date, month_in
from backtrail.features.analysis.documents.document import Kind
from backtrail.features.analysis.results import Deadline, Quotation, in_order_said, may_overrule
from backtrail.features.analysis.similarity import overlap, terms

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ORDINAL_WORDS = """
    first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth
"""
_ORDINALS = {word: number for number, word in enumerate(_ORDINAL_WORDS.split(), 1)} | {"thirtieth": 30}
_SPOKEN_DAY = regex(rf"\b(?:(twenty|thirty)[ -])?({'|'.join(_ORDINALS)})\b(?! (?:week|half))")
_TIME_WORD = regex(
    r"(?i)\d|day\b|\b(?:days|tomorrow|tonight|noon|week|month|quarter|year|spring|summer|autumn|fall|winter)"
)
_STATUS_WORD = regex(r"(?i)\W*(?:decided|pending|reversed|rejected|approved|done|open)\W*")
# A date without a year that lies further back than this means next year's.
_LONGEST_OVERDUE = timedelta(days=90)


def names_a_time(when: str, quote: str) -> bool:
    """Words that are not known as a time, as in another language, count if the speaker used them."""
    if _TIME_WORD.search(when) or month_in(when):
        return True
    return not _STATUS_WORD.fullmatch(when) and bool(terms(when) & terms(quote))


def tidy_deadlines(deadlines: Sequence[Deadline], kinds: Mapping[str, Kind]) -> list[Deadline]:
    """Each once, the soonest first. Giving the same item another date later moves its deadline."""
    kept: list[Deadline] = []
    for later in sorted(deadlines, key=in_order_said):
        standing = [each for each in kept if not each.superseded_by]
        if repeated := next((each for each in standing if _is_repeat(each, later)), None):
            repeated.superseded_by = later.superseded_by
            continue
        for earlier in standing:
            if earlier.source and later.source and _same_item(earlier.item, later.item):
                is_later = earlier.source.order < later.source.order
                if is_later and may_overrule(later.source, earlier.source, kinds):
                    earlier.superseded_by = later.source
        kept.append(later)
    return sorted(kept, key=lambda each: _due_day(each.date, each.source) or date.max)


def is_due_together(first: Deadline, second: Deadline) -> bool:
    days = _due_day(first.date, first.source), _due_day(second.date, second.source)
    return days[0] == days[1] if all(days) else terms(first.date) == terms(second.date)


def _is_repeat(earlier: Deadline, later: Deadline) -> bool:
    first, second = terms(earlier.item), terms(later.item)
    is_alike = (first <= second or second <= first) and overlap(first, second) > 0.5
    return is_alike and is_due_together(earlier, later)


def _same_item(first: str, second: str) -> bool:
    return terms(first) == terms(second) != frozenset()


def _due_day(when: str, source: Quotation | None) -> date | None:
    """Near enough to sort by. A month alone stands for its last day."""
    if dated := find_date(when):
        return next(iter(dated.readings.values()))
    said_on, words = source.date if source else None, when.casefold()
    if month := month_in(words):
        return _in_month(words, month, said_on)
    if said_on is None:
        return None
    if "tomorrow" in words:
        return said_on + timedelta(days=1)
    weekday = next((number for number, name in enumerate(_WEEKDAYS) if name in words), None)
    return None if weekday is None else said_on + timedelta(days=(weekday - said_on.weekday()) % 7)


def _in_month(words: str, month: int, said_on: date | None) -> date:
    day = 31
    if written := re.search(r"(?<![\d:])([1-9]|[0-3]\d)(?![\d:])", words):
        day = max(1, int(written[1]))
    elif spoken := _SPOKEN_DAY.search(words):
        day = {"twenty": 20, "thirty": 30}.get(spoken[1], 0) + _ORDINALS[spoken[2]]

    def in_year(year: int) -> date:
        return date(year, month, min(day, calendar.monthrange(year, month)[1]))

    if year := re.search(r"\b(?:19|20)\d\d\b", words):
        return in_year(int(year[0]))
    if said_on is None:
        return in_year(date.max.year)  # after the dated ones, and in order among themselves
    return in_year(said_on.year + (in_year(said_on.year) < said_on - _LONGEST_OVERDUE))

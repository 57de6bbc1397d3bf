"""A meeting's date, from its header, file name or folder name. A file's own time is only its download."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, time
from pathlib import Path
from typing import Literal, NamedTuple

from backtrail.base.clock import MONTHS, SHORT_MONTHS
from backtrail.base.regexes import regex
from backtrail.features.analysis.documents.document import Cue, Document

DateOrder = Literal["dmy", "mdy"]

_ORDER_WORDS = {"dmy": "day first", "mdy": "month first"}

_OTHER_MONTH_NAMES = (
    "januar janvier janv enero ene janeiro gennaio januari jänner",
    "februar février févr febrero fevereiro febbraio februari",
    "märz mars marzo março maart",
    "avril avr abril abr aprile",
    "mai mayo maio maggio mei",
    "juni juin junio junho giugno",
    "juli juillet juil julio julho luglio",
    "août agosto augustus",
    "sept septembre septiembre setembro settembre",
    "oktober okt octobre octubre outubro ottobre",
    "novembre noviembre novembro",
    "dezember dez décembre déc diciembre dic dezembro dicembre",
)
_MONTHS = {
    name: index + 1
    for index, others in enumerate(_OTHER_MONTH_NAMES)
    for name in (MONTHS[index], SHORT_MONTHS[index], *others.split())
}
_MONTH = rf"(?<![^\W\d_])(?P<month>{'|'.join(_MONTHS)})(?![^\W\d_])"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|er)?"
_GAP = r"(?:[ ,._/-]{0,3}| of | de )"
_PATTERNS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}(?P<gap>[-_./ ])(?P<month>\d{{1,2}})(?P=gap)(?P<day>\d{{1,2}})",
        rf"{_YEAR} ?[年년] ?(?P<month>\d{{1,2}}) ?[月월] ?(?P<day>\d{{1,2}})",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:(?=\d{{6}}(?!\d))(?P<clock>\d{{6}}))?",
        rf"{_MONTH}{_GAP}{_DAY}[ ,._/-]{{1,3}}{_YEAR}",
        rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
        rf"{_YEAR}[-_ ]{_MONTH}[-_ ]{_DAY}",
        rf"{_DAY}-{_MONTH}-(?P<year>\d\d)",
        rf"(?P<first>\d{{1,2}})(?P<gap>[-_./ ]) ?(?P<second>\d{{1,2}})(?P=gap) ?{_YEAR}",
        rf"(?P<first>\d\d)(?P<second>\d\d){_YEAR}",
        r"(?<![\dv][./])(?P<first>\d{1,2})/(?P<second>\d{1,2})/(?P<year>\d\d)",
        r"(?<![\w.:-])(?P<first>\d\d)(?P<gap>[.-])(?P<second>\d\d)(?P=gap)(?P<year>\d\d)(?![.-]\d)",
    )
]
_CLOCK = regex(
    r"(?i)(?:[ ,T_(-]{1,3}| at )"
    r"(?:(?P<hour>\d{1,2})[:._](?P<minute>\d\d)(?:[:._]\d\d)? ?(?P<half>[ap]\.?m)?|(?P<clock>\d{6})(?!\d))"
)
_FIELD = regex(r"(?P<label>[^\W\d][^\d:：]{0,30}?) ?[:：]")
_DATE_LABEL = regex(
    r"(?i)(?:meeting |recording )?date(?: ?(?:and|&|/) ?time| of meeting)?"
    r"|when|held(?: on)?|recorded(?: on)?|datum|fecha|data|日期|日付|дата"
)
_OTHER_DATE = regex(
    r"(?i)\b(?:due|deadline|next|previous|last|until|by|to|exported|updated|printed|modified)\b"
)
_LONGEST_TITLE = 160


class Dated(NamedTuple):
    """`readings` holds two days when day and month can be swapped, as in 03/04/2026."""

    written: str
    readings: dict[DateOrder | None, date]
    time_of_day: time | None

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1


def find_date(text: str) -> Dated | None:
    for pattern in _PATTERNS:
        for found in pattern.finditer(text):
            if readings := dict(_readings(found.groupdict())):
                return Dated(found[0], readings, _time_of_day(found))
    return None


def month_in(text: str) -> int | None:
    found = re.search(_MONTH, text.lower())
    return _MONTHS[found["month"]] if found else None


def header_date(lines: Sequence[str]) -> Dated | None:
    """From a `Date:` line, else from a title or a line of its own, but never from a sentence."""
    titles = []
    for line in lines:
        labelled = _FIELD.match(line)
        if labelled and _DATE_LABEL.fullmatch(labelled["label"]):
            if found := find_date(line[:_LONGEST_TITLE]):
                return found
        elif _is_title(line):
            titles.append(line)
    return next(filter(None, map(find_date, titles)), None)


def _is_title(line: str) -> bool:
    is_sentence = bool(re.search(r"(?<![ap]\.m)[.!?]$|^[-*+•] ", line)) and len(line.split()) > 4
    return len(line) <= _LONGEST_TITLE and not is_sentence and not _OTHER_DATE.search(line)


def _readings(parts: dict[str, str]) -> Iterator[tuple[DateOrder | None, date]]:
    year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    candidates: dict[DateOrder | None, tuple[int, int]]
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        candidates = {"mdy": (first, second), "dmy": (second, first)}
    else:
        month = parts["month"]
        candidates = {
            None: (int(month) if month.isdigit() else _MONTHS.get(month.lower(), 0), int(parts["day"]))
        }
    for order, (month_number, day) in candidates.items():
        try:
            yield order, date(year, month_number, day)
        except ValueError:
            continue


def _time_of_day(found: re.Match[str]) -> time | None:
    following = _CLOCK.match(found.string, found.end())
    digits = found.groupdict().get("clock") or (following["clock"] if following else None)
    if digits:
        hour, minute = int(digits[:2]), int(digits[2:4])
    elif following:
        hour, minute = int(following["hour"]), int(following["minute"])
        if half := following["half"]:
            hour = hour % 12 + (12 if half[0] in "pP" else 0)
    else:
        return None
    return time(hour, minute) if hour < 24 and minute < 60 else None


def date_of(header: Sequence[Cue], path: Path) -> Dated | None:
    """The header wins, then the file's name, then its folder's. A clear date settles an ambiguous one."""
    places = [header_date([cue.text for cue in header]), find_date(path.name), find_date(path.parent.name)]
    found = [dated for dated in places if dated]
    if not found:
        return None
    best = found[0]
    for other in found[1:]:
        shared = {order: day for order, day in best.readings.items() if day in other.readings.values()}
        if shared and not other.is_ambiguous:
            best = Dated(best.written, shared, best.time_of_day or other.time_of_day)
    return best


def settle_dates(found: Sequence[tuple[Document, Dated | None]], chosen: DateOrder | None) -> None:
    shown = {order for _, dated in found if dated and len(dated.readings) == 1 for order in dated.readings}
    shown.discard(None)
    for document, dated in found:
        if dated is None:
            continue
        document.time_of_day = dated.time_of_day
        if not dated.is_ambiguous:
            document.date = next(iter(dated.readings.values()))
            continue
        like_others = next(iter(shown)) if len(shown) == 1 else None
        order = chosen or like_others or ("dmy" if "." in dated.written else "mdy")
        document.date = dated.readings[order]
        if not chosen:
            other: DateOrder = "mdy" if order == "dmy" else "dmy"
            document.date_note = (
                f"the date {dated.written} is ambiguous. It was read {_ORDER_WORDS[order]}"
                f"{' like the other files' if like_others else ''}, as {document.date}. "
                f"For {dated.readings[other]}, pass --date-order {other}."
            )

"""Settling each file's date, and saying so wherever that took a guess."""

from collections.abc import Sequence
from pathlib import Path

from backtrail.features.analysis.documents.dates import Dated, DateOrder, find_date, header_date
from backtrail.features.analysis.documents.document import Cue, Document

_ORDER_WORDS = {"dmy": "day first", "mdy": "month first"}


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

"""A usage report as stacked bars, one for each day, week or month."""

import math
from datetime import date, timedelta
from typing import Literal, NamedTuple

from backtrail.base.text.amounts import compact, tokens
from backtrail.features.usage.report import UsageReport, UsageRow
from backtrail.model import Usage

Measure = Literal["cost", "tokens"]
Period = Literal["day", "week", "month"]

# As many as activity.css has colours for. The rest share one more.
SERIES = 6
_MOST_BARS = 120


class Segment(NamedTuple):
    """`bottom` and `height` are percentages of the chart's."""

    series: int
    bottom: float
    height: float


class Column(NamedTuple):
    first: date
    last: date
    row: UsageRow | None
    segments: list[Segment]


class Chart(NamedTuple):
    """`series` numbers the parts that have a colour of their own. `marks` label the scale, from the top."""

    columns: list[Column]
    series: dict[str, int]
    marks: list[str]


def period_for(first: date, last: date) -> Period:
    days = (last - first).days
    return "day" if days < _MOST_BARS else "week" if days < 7 * _MOST_BARS else "month"


def amount(usage: Usage, measure: Measure) -> float:
    return (usage.cost or 0) if measure == "cost" else tokens(usage)


def draw(report: UsageReport, first: date, last: date, measure: Measure) -> Chart:
    totals: dict[str, float] = {}
    for part in (part for row in report.rows for part in row.parts):
        totals[part.key] = totals.get(part.key, 0) + amount(part, measure)
    series = {key: n for n, key in enumerate(sorted(totals, key=totals.__getitem__, reverse=True)[:SERIES])}
    top = _round_up(max((amount(row, measure) for row in report.rows), default=0))
    rows = {row.key: row for row in report.rows}
    columns: list[Column] = []
    while last >= first and len(columns) <= _MOST_BARS:
        start = _start(last, report.by)
        row = rows.get(f"{start:%Y-%m}" if report.by == "month" else start.isoformat())
        columns.append(Column(max(start, first), last, row, _stack(row, series, measure, top) if row else []))
        last = start - timedelta(days=1)
    return Chart(columns[::-1], series, [_mark(top, measure), _mark(top / 2, measure), "0"])


def _start(day: date, period: str) -> date:
    if period == "month":
        return day.replace(day=1)
    return day - timedelta(days=day.weekday() if period == "week" else 0)


def _stack(row: UsageRow, series: dict[str, int], measure: Measure, top: float) -> list[Segment]:
    heights = [0.0] * (SERIES + 1)
    for part in row.parts:
        heights[series.get(part.key, SERIES)] += 100 * amount(part, measure) / top
    return [Segment(n, sum(heights[:n]), height) for n, height in enumerate(heights) if height]


def _round_up(peak: float) -> float:
    """To a number whose half reads well too."""
    if peak <= 0:
        return 1
    unit = 10.0 ** math.floor(math.log10(peak))
    return next(step * unit for step in (1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10) if step * unit >= peak)


def _mark(value: float, measure: Measure) -> str:
    if measure == "tokens":
        return compact(round(value))
    return f"${value:,.2f}" if value % 1 and value >= 0.1 else f"${value:,g}"

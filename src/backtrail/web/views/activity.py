"""The log, under a chart of usage."""

import time
from typing import get_args

from msgspec import structs
from starlette.responses import Response

from backtrail.base.days import local_date, start_of_day
from backtrail.features.browse.listing import filter_choices, list_sessions
from backtrail.features.log.build import log
from backtrail.features.log.markdown import to_markdown
from backtrail.features.log.shapes import Log
from backtrail.features.usage.report import DEFAULT_DAYS, By, usage
from backtrail.web import usage_chart
from backtrail.web.calls import Call
from backtrail.web.usage_chart import Measure

_DAYS_ON_A_PAGE = 7
_SPLITS: tuple[By, ...] = ("project", "model")


def activity(call: Call) -> Response:
    """The chart covers the filters' dates. A chosen bar narrows all that is below it."""
    workspace, given = call.workspace, call.given
    filters = given.filters()
    end = min(filters.until or float("inf"), time.time() + 1) - 1
    since = start_of_day(end, days_back=DEFAULT_DAYS - 1) if filters.since is None else max(filters.since, 0)
    filters = structs.replace(filters, since=since)
    first, last = local_date(since), local_date(max(end, 0))
    split = given.choice("split", _SPLITS) or "project"
    report = usage(workspace, filters, by=usage_chart.period_for(first, last), split=split)
    measure: Measure = given.choice("measure", get_args(Measure)) or (
        "cost" if report.total.cost else "tokens"
    )

    chosen = given.days()
    if chosen:
        bar = filters.parse(since=chosen[0].isoformat(), until=chosen[1].isoformat())
        filters = structs.replace(filters, since=bar.since, until=bar.until)
    days = log(workspace, filters).days
    shown = Log(days[given.offset() :][:_DAYS_ON_A_PAGE])
    undated = structs.replace(filters, since=None, until=None)
    return call.page(
        "activity.html",
        chart=usage_chart.draw(report, first, last, measure),
        period=report.by,
        has_usage=bool(report.rows),
        split=split,
        measure=measure,
        amount=usage_chart.amount,
        chosen=chosen,
        breakdowns={by: usage(workspace, filters, by=by) for by in _SPLITS},
        days=days,
        shown=shown.days,
        markdown=to_markdown(shown),
        page_size=_DAYS_ON_A_PAGE,
        latest=None if days else next(iter(list_sessions(workspace, undated, limit=1).sessions), None),
        choices=filter_choices(workspace, filters.project),
    )

"""Tokens and cost by day, week, month, project, session, model or source."""

import time
from collections.abc import Callable
from datetime import date, timedelta
from typing import Literal, get_args

from msgspec import Struct, field, structs

from backtrail.base.days import local_date, start_of_day
from backtrail.base.text.amounts import tokens
from backtrail.core.live.limits import current_limits
from backtrail.core.sessions.describe import short_id
from backtrail.core.sessions.families import select_families
from backtrail.core.sessions.filters import NO_FILTERS, Filters
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.usage.spending import UNKNOWN, Priced, priced_requests, total_of
from backtrail.model import Limit, Usage
from backtrail.store.sessions import SessionRow
from backtrail.store.usage import Spent

By = Literal["day", "week", "month", "project", "session", "model", "source"]

DEFAULT_DAYS = 30
_PERIODS = ("day", "week", "month")


class UsageRow(Usage, kw_only=True):
    """`label` is the key as a person would read it. `parts` divides the row, if a split was asked for."""

    key: str
    label: str
    parts: list["UsageRow"] = field(default_factory=list)


class UsageReport(Struct, kw_only=True):
    """Periods are oldest first, and other rows dearest first."""

    by: By
    rows: list[UsageRow]
    total: Usage
    limits: list[Limit]


def usage(
    workspace: Workspace, filters: Filters = NO_FILTERS, *, by: By = "day", split: By | None = None
) -> UsageReport:
    """The dates apply to each request, and default to 30 days. A subagent counts for its session."""
    if unknown := {by, split or by} - set(get_args(By)):
        raise InputError(
            f"Usage cannot be grouped by {unknown.pop()!r}. Use one of: {', '.join(get_args(By))}."
        )
    workspace.ensure_fresh()
    since = filters.since
    if since is None:
        since = start_of_day((filters.until or time.time() + 1) - 1, days_back=DEFAULT_DAYS - 1)
    families = select_families(workspace, filters)
    requests = priced_requests(workspace, families, since=since, until=filters.until)

    def rows(requests: list[Priced], by: By, split: By | None) -> list[UsageRow]:
        groups: dict[str, list[Priced]] = {}
        for request in requests:
            groups.setdefault(_KEYS[by](request.spent, families[request.spent.session][1]), []).append(
                request
            )
        found = [
            UsageRow(
                key=key,
                label=_label(workspace, by, key, families[group[0].spent.session][1]),
                parts=rows(group, split, None) if split else [],
                **structs.asdict(total_of(group)),
            )
            for key, group in sorted(groups.items(), key=lambda item: item[0])
        ]
        return found if by in _PERIODS else sorted(found, key=lambda row: (-(row.cost or 0), -tokens(row)))

    limits = [
        each for each in current_limits(workspace) if each.source in (filters.sources or (each.source,))
    ]
    return UsageReport(by=by, rows=rows(requests, by, split), total=total_of(requests), limits=limits)


def _day(spent: Spent) -> date:
    return local_date(spent.at or 0)


_KEYS: dict[By, Callable[[Spent, SessionRow], str]] = {
    "day": lambda spent, _: _day(spent).isoformat(),
    "week": lambda spent, _: (_day(spent) - timedelta(days=_day(spent).weekday())).isoformat(),
    "month": lambda spent, _: f"{_day(spent):%Y-%m}",
    "project": lambda _, session: session.project or UNKNOWN,
    "session": lambda _, session: session.id,
    "model": lambda spent, _: spent.model or UNKNOWN,
    "source": lambda _, session: session.source,
}


def _label(workspace: Workspace, by: By, key: str, session: SessionRow) -> str:
    if by == "session":
        return f"{short_id(workspace, key)} {session.title}"
    if by == "source":
        return workspace.sources.label(key)
    return f"Week of {key}" if by == "week" else key

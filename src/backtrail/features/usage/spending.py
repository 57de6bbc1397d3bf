"""Requests with their cost, ready to be added up in any way."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from backtrail.core.workspace import Workspace
from backtrail.features.usage.prices import cost_of, rates_for
from backtrail.model import Usage
from backtrail.store import usage as stored
from backtrail.store.sessions import SessionRow
from backtrail.store.usage import Spent

UNKNOWN = "unknown"


class Priced(NamedTuple):
    spent: Spent
    cost: float | None


def priced_requests(
    workspace: Workspace,
    sessions: Collection[int],
    *,
    since: float | None = None,
    until: float | None = None,
    own: bool = False,
) -> list[Priced]:
    rates = rates_for(workspace, stored.models_used(workspace.store, sessions))
    thresholds = {rate.above for each in rates.values() for rate in each if rate.above >= 0}
    found = stored.add_up(workspace.store, sessions, thresholds, since=since, until=until, own=own)
    # A refresh in another process may have brought a new model since the rates were read.
    return [Priced(spent, cost_of(spent, rates.get(spent.model, ()))) for spent in found]


def total_of(requests: Iterable[Priced]) -> Usage:
    total, unpriced = Usage(), set()
    for spent, cost in requests:
        total.input += spent.input
        total.output += spent.output
        total.cache_read += spent.cache_read
        total.cache_write += spent.cache_write
        if cost is None:
            unpriced.add(spent.model or UNKNOWN)
        else:
            total.cost = (total.cost or 0) + cost
    total.cost = None if total.cost is None else round(total.cost, 6)
    total.unpriced_models = sorted(unpriced)
    return total


def session_usage(workspace: Workspace, row: SessionRow) -> Usage | None:
    """The session's own requests: no subagent's, and none that it copied. None if it recorded none."""
    requests = priced_requests(workspace, [row.pk], own=True)
    return total_of(requests) if requests else None

"""A session's subagents, each with the turn that started it."""

from typing import NamedTuple

from backtrail.store import web_queries
from backtrail.store.database import Store
from backtrail.store.sessions import SessionRow, children
from backtrail.store.web_queries import DelegatingCall

# Some agents write the call only once its subagent has begun.
_SLACK_SECONDS = 2


class Delegation(NamedTuple):
    """`turn` is the session's own, even for a subagent's subagent. None if nothing shows where it began."""

    row: SessionRow
    turn: int | None


def delegations(store: Store, session: SessionRow) -> list[Delegation]:
    """Oldest first, each followed by those that it started itself."""
    rows = _oldest_first(store, session)
    turns = _starting_turns(store, session, rows) if rows else {}
    found: dict[int, Delegation] = {}
    waiting = [Delegation(row, turns[row.pk]) for row in reversed(rows)]
    while waiting:
        row, turn = each = waiting.pop()
        if row.pk != session.pk and row.pk not in found:
            found[row.pk] = each
            waiting += [Delegation(child, turn) for child in reversed(_oldest_first(store, row))]
    return list(found.values())


def _oldest_first(store: Store, parent: SessionRow) -> list[SessionRow]:
    return sorted(children(store, parent), key=lambda row: (row.created_at or 0, row.pk))


def _starting_turns(store: Store, parent: SessionRow, rows: list[SessionRow]) -> dict[int, int | None]:
    """Agents record no link between the two, so it goes by the task's words, and then by time."""
    free = web_queries.delegating_calls(store, parent.pk)
    turns: dict[int, int | None] = {}
    for needs_words in (True, False):
        for row in reversed(rows):
            fitting = [
                call for call in free if _precedes(call, row) and (not needs_words or _names(call, row))
            ]
            if fitting and row.pk not in turns:
                turns[row.pk] = fitting[-1].number
                free.remove(fitting[-1])
    return {
        row.pk: turns.get(row.pk) or web_queries.last_turn_by(store, parent.pk, row.created_at)
        for row in rows
    }


def _precedes(call: DelegatingCall, row: SessionRow) -> bool:
    return call.at is None or row.created_at is None or call.at <= row.created_at + _SLACK_SECONDS


def _names(call: DelegatingCall, row: SessionRow) -> bool:
    task = call.text[:200]
    return bool(task) and (task == row.agent_title or (row.opening or "").startswith(task))

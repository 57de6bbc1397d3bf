"""What the web app asks of the store: a session's outline, activity by day, and whether anything changed."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import json

from backtrail.store.database import Row, Store


class DelegatingCall(NamedTuple):
    number: int
    at: float | None
    text: str


def outline(store: Store, session: int) -> list[tuple[int, bool]]:
    """Each turn's number and whether it is superseded, in conversation order."""
    query = "SELECT number, superseded FROM turns WHERE session = ? ORDER BY position, number"
    return [(number, bool(superseded)) for number, superseded in store.rows(query, (session,))]


def delegating_calls(store: Store, session: int) -> list[DelegatingCall]:
    found = store.rows(
        """SELECT number, at, text FROM turns WHERE session = ? AND kind = 'subagent' AND NOT refused
           ORDER BY position, number""",
        (session,),
    )
    return [DelegatingCall(*row) for row in found]


def last_turn_by(store: Store, session: int, moment: float | None) -> int | None:
    number: int | None = store.value(
        """SELECT number FROM turns WHERE session = ? AND at <= ? AND NOT superseded
           ORDER BY at DESC, position DESC LIMIT 1""",
        (session, moment),
    )
    return number


def messages_by_day(store: Store, sessions: Sequence[int]) -> list[tuple[str, int, int]]:
    """(local date, session, messages). A message without a time counts on its session's last day."""
    found = store.rows(
        """SELECT date(coalesce(at, updated_at), 'unixepoch', 'localtime') AS day, session, count(*)
           FROM turns JOIN sessions ON sessions.pk = session
           WHERE session IN (SELECT value FROM json_each(?)) AND role IN ('user', 'assistant')
             AND NOT inherited AND NOT superseded AND day IS NOT NULL
           GROUP BY day, session""",
        (json.encode(sessions).decode(),),
    )
    return [(day, session, messages) for day, session, messages in found]


def write_count(store: Store) -> Row:
    """Moves with every write by any connection, and costs next to nothing."""
    return store.rows("SELECT data_version, total_changes() FROM pragma_data_version")[0]


def content_stamp(store: Store) -> Row:
    """Moves when something that a page shows has changed, and not for vectors or checkpoints."""
    return store.rows(
        """SELECT count(*), max(pk), total(revision), total(present),
               (SELECT group_concat(session || ':' || coalesce(note, '')) FROM pins),
               (SELECT group_concat(target || as_of || coalesce(until, '')) FROM set_aside),
               (SELECT count(*) || ':' || max(pk) || ':' || count(project_path) FROM notes)
           FROM sessions"""
    )[0]

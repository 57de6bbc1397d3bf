"""What people asked, across sessions, for the log."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import json

from backtrail.store.database import Store


class Asked(NamedTuple):
    session: int
    turn: int
    at: float
    text: str


def prompts_between(
    store: Store, sessions: Collection[int], since: float, until: float, length: int
) -> list[Asked]:
    """The beginning of each prompt and command that still stands, oldest first."""
    found = store.rows(
        """SELECT session, number, moment, substr(text, 1, ?4)
           FROM (SELECT *, coalesce(at, (SELECT updated_at FROM sessions WHERE pk = session)) AS moment
                 FROM turns)
           WHERE session IN (SELECT value FROM json_each(?1)) AND role IN ('user', 'command')
             AND NOT inherited AND NOT superseded AND moment >= ?2 AND moment < ?3
           ORDER BY moment, number""",
        (json.encode(list(sessions)).decode(), since, until, length),
    )
    return [Asked(*row) for row in found]

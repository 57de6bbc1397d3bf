"""What the queue remembers between looks: where the user has been, and which sessions died."""

import time
from collections.abc import Collection
from typing import Literal, NamedTuple

from backtrail.base.clock import DAY
from backtrail.sources.readers.values import digest
from backtrail.store.database import Store
from backtrail.store.derived import ensure_derived, has_derived

# "offered" is a turn in the round of `open --next`, and "carried_on" a resume or a handoff.
Action = Literal["offered", "visited", "carried_on"]

_GROUP, _VERSION = "queue", "1"
# An action is filed under a digest of the full id, since its session may not be stored.
_SCHEMA = """
CREATE TABLE d_queue_actions (
    key INTEGER NOT NULL, action TEXT NOT NULL, as_of REAL NOT NULL, at REAL NOT NULL,
    PRIMARY KEY (key, action)
) WITHOUT ROWID;
CREATE TABLE d_queue_deaths (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    as_of REAL NOT NULL, at REAL NOT NULL, certain INTEGER NOT NULL
);
"""
_KEPT_SECONDS = 90 * DAY


class Taken(NamedTuple):
    """`as_of` is the session's last activity at the time."""

    as_of: float
    at: float


class Death(NamedTuple):
    session: int
    as_of: float
    at: float
    certain: bool


def save_action(store: Store, full_id: str, action: Action, as_of: float) -> None:
    if store.is_read_only:
        return
    now = time.time()
    with store.transaction():
        ensure_derived(store, _GROUP, _VERSION, _SCHEMA)
        store.rows("DELETE FROM d_queue_actions WHERE at < ?", (now - _KEPT_SECONDS,))
        store.rows("REPLACE INTO d_queue_actions VALUES (?, ?, ?, ?)", (digest(full_id), action, as_of, now))


def last_action(store: Store, full_id: str, action: Action) -> Taken | None:
    if not has_derived(store, _GROUP, _VERSION):
        return None
    query = "SELECT as_of, at FROM d_queue_actions WHERE key = ? AND action = ?"
    found = store.rows(query, (digest(full_id), action))
    return Taken(*found[0]) if found else None


def deaths(store: Store) -> list[Death]:
    if not has_derived(store, _GROUP, _VERSION):
        return []
    return [Death(*row) for row in store.rows("SELECT * FROM d_queue_deaths ORDER BY session")]


def replace_deaths(store: Store, before: Collection[Death], after: Collection[Death]) -> None:
    """Only the difference is written, so that two looks at once lose nothing."""
    gone, new = set(before) - set(after), set(after) - set(before)
    if store.is_read_only or not (gone or new):
        return
    with store.transaction():
        ensure_derived(store, _GROUP, _VERSION, _SCHEMA)
        store.run_many("DELETE FROM d_queue_deaths WHERE session = ?", [(each.session,) for each in gone])
        store.run_many("REPLACE INTO d_queue_deaths SELECT pk, ?2, ?3, ?4 FROM sessions WHERE pk = ?1", new)

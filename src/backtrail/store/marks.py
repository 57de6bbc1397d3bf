"""What the user, or a model on their behalf, attached to sessions: pins, names and setting aside."""

import time
from typing import Literal, NamedTuple

from backtrail.store.database import Store

MarkScope = Literal["session", "project"]


class SetAside(NamedTuple):
    """Done, or with `until` snoozed. A snooze keeps the `as_of` of the mark it covers in `done_as_of`."""

    as_of: float
    until: float | None
    done_as_of: float | None = None
    marked_at: float | None = None


_MARK_COLUMNS = ", ".join(SetAside._fields)


def pin(store: Store, session: int, note: str | None) -> None:
    """Pinning again without a note keeps the old one; an empty note removes it."""
    with store.transaction():
        store.rows(
            """INSERT INTO pins VALUES (?1, nullif(?2, ''), ?3)
               ON CONFLICT DO UPDATE SET note = nullif(coalesce(?2, note), '')""",
            (session, note, time.time()),
        )


def unpin(store: Store, session: int) -> None:
    with store.transaction():
        store.rows("DELETE FROM pins WHERE session = ?", (session,))


def choose_name(store: Store, session: int, name: str | None) -> None:
    with store.transaction():
        store.rows(
            "INSERT INTO names (session, chosen) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET chosen = ?2",
            (session, name),
        )
        _touch(store, session)


def save_generated_name(store: Store, session: int, name: str, message_count: int) -> None:
    """Nothing happens if the session was forgotten while the model was writing."""
    with store.transaction():
        store.rows(
            """INSERT INTO names (session, generated, generated_at_count)
               SELECT pk, ?2, ?3 FROM sessions WHERE pk = ?1
               ON CONFLICT DO UPDATE SET generated = ?2, generated_at_count = ?3""",
            (session, name, message_count),
        )
        _touch(store, session)


def generated_name_counts(store: Store) -> dict[int, int]:
    """Each named session's message count at the time."""
    return dict(store.rows("SELECT session, generated_at_count FROM names WHERE generated IS NOT NULL"))


def set_aside(store: Store, scope: MarkScope, target: str, mark: SetAside | None) -> bool:
    """Set or, with None, lift a mark. Return whether there was one."""
    with store.transaction():
        had = store.rows("DELETE FROM set_aside WHERE scope = ? AND target = ? RETURNING 1", (scope, target))
        if mark:
            store.rows(
                f"INSERT INTO set_aside (scope, target, {_MARK_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)",
                (scope, target, *mark),
            )
    return bool(had)


def set_aside_marks(store: Store) -> dict[tuple[MarkScope, str], SetAside]:
    found = store.rows(f"SELECT scope, target, {_MARK_COLUMNS} FROM set_aside")
    return {(scope, target): SetAside(*mark) for scope, target, *mark in found}


def _touch(store: Store, session: int) -> None:
    store.rows("UPDATE sessions SET revision = revision + 1 WHERE pk = ?", (session,))

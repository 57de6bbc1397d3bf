"""What syncing remembers: each session's stamp, and when each mark was made."""

import os
import time
from typing import Any, NamedTuple

import msgspec

from backtrail.base.scrub import Cleaner
from backtrail.store.bundles import Key, Mark, Time
from backtrail.store.database import Store


class Origin(NamedTuple):
    """`machine` is None for a session that was read here."""

    machine: str | None
    repository: str | None
    git_address: str | None


class _MarkTable(NamedTuple):
    """`where` finds the mark's row, and `shape` is that of its `columns`."""

    table: str
    where: dict[str, str]
    columns: str
    shape: Any


_SET_ASIDE = ("as_of, until, done_as_of, marked_at", tuple[Time, Time | None, Time | None, Time | None])
_MARKS = {
    "pin": _MarkTable("pins", {"session": ":pk"}, "note, pinned_at", tuple[str | None, Time]),
    "name": _MarkTable("names", {"session": ":pk"}, "chosen", tuple[str | None]),
    "session": _MarkTable("set_aside", {"scope": "'session'", "target": ":target"}, *_SET_ASIDE),
    "project": _MarkTable("set_aside", {"scope": "'project'", "target": ":target"}, *_SET_ASIDE),
}
SESSION_MARKS = tuple(_MARKS)


def next_stamp(*earlier: int) -> int:
    """Later than those, whatever the clock says, and all but surely unlike another machine's."""
    return max(time.time_ns() // 1000, *earlier, 0) + 1 + os.urandom(1)[0]


def stamp_changes(store: Store, rules: str) -> None:
    """Stamp each of this machine's sessions that has changed. New `rules` change them all."""
    with store.transaction():
        if store.meta("sync.rules") != rules:
            store.rows("DELETE FROM synced WHERE declined IS NOT NULL; UPDATE synced SET revision = NULL")
            store.set_meta("sync.rules", rules)
        for source, session_id, stamp in store.rows(
            """SELECT source, id, coalesce(stamp, 0) FROM sessions LEFT JOIN synced USING (source, id)
               WHERE stamp IS NULL OR declined IS NOT NULL
                  OR origin_machine IS NULL AND synced.revision IS NOT sessions.revision * 2 + present"""
        ):
            save_stamp(store, (source, session_id), next_stamp(stamp))


def save_stamp(store: Store, key: Key, stamp: int) -> None:
    # A deleted transcript is news too, though it makes no new revision.
    store.rows(
        """INSERT OR REPLACE INTO synced (source, id, stamp, revision)
           SELECT source, id, ?, revision * 2 + present FROM sessions WHERE source = ? AND id = ?""",
        (stamp, *key),
    )


def stamps(store: Store) -> dict[Key, int]:
    found = store.rows("SELECT source, id, stamp FROM synced WHERE declined IS NULL")
    return {(source, session_id): stamp for source, session_id, stamp in found}


def current_stamp(store: Store, key: Key) -> int:
    """Of a stored session. Call it in a transaction: one that has changed since is stamped again."""
    stamp, is_current = store.rows(
        """SELECT coalesce(stamp, 0), stamp IS NOT NULL AND declined IS NULL
                  AND (origin_machine IS NOT NULL OR synced.revision IS sessions.revision * 2 + present)
           FROM sessions LEFT JOIN synced USING (source, id) WHERE source = ? AND id = ?""",
        key,
    )[0]
    if not is_current:
        save_stamp(store, key, stamp := next_stamp(stamp))
    return int(stamp)


def decline(store: Store, key: Key, version: int) -> None:
    store.rows(
        "INSERT OR REPLACE INTO synced (source, id, stamp, declined) VALUES (?, ?, 0, ?)", (*key, version)
    )


def declined(store: Store) -> dict[Key, int]:
    found = store.rows("SELECT source, id, declined FROM synced WHERE declined IS NOT NULL")
    return {(source, session_id): version for source, session_id, version in found}


def origin_of(store: Store, session: int) -> Origin:
    query = """SELECT origin_machine, iif(origin_machine IS NULL, repository, origin_repository), git_address
               FROM sessions WHERE pk = ?"""
    return Origin(*store.rows(query, (session,))[0])


def own_repositories(store: Store) -> dict[str, str | None]:
    """This machine's, each with its address if that is known. The one last worked in comes last."""
    return dict(
        store.rows(
            """SELECT repository, max(git_address) FROM sessions WHERE repository IS NOT NULL AND host IS NULL
               GROUP BY repository ORDER BY max(updated_at)"""
        )
    )


def link_repositories(store: Store, addresses: dict[str, str]) -> None:
    """Give this machine's sessions their addresses, and move the others' into the local checkouts."""
    with store.transaction():
        store.run_many(
            """UPDATE sessions SET git_address = ?2, revision = revision + 1
               WHERE repository = ?1 AND host IS NULL AND git_address IS NOT ?2""",
            addresses.items(),
        )
        store.run_many(
            """UPDATE sessions SET repository = ?2, is_cloned_here = 1, revision = revision + 1
               WHERE git_address = ?1 AND origin_machine IS NOT NULL
                 AND (repository IS NOT ?2 OR NOT is_cloned_here)""",
            {address: path for path, address in addresses.items()}.items(),
        )


def rename_machine(store: Store, machine: str, name: str) -> None:
    """Its sessions then show the name by which this machine knows it."""
    with store.transaction():
        if (before := store.meta(f"sync.machine.{machine}")) != name:
            query = (
                "UPDATE sessions SET host = ?, revision = revision + 1 WHERE origin_machine = ? AND host = ?"
            )
            store.rows(query, (name, machine, before))
            store.set_meta(f"sync.machine.{machine}", name)


def machine_name(store: Store, machine: str) -> str | None:
    name: str | None = store.meta(f"sync.machine.{machine}")
    return name


def mark_times(store: Store) -> dict[tuple[str, str], int]:
    return {(kind, target): at for kind, target, at in store.rows("SELECT kind, target, at FROM mark_times")}


def mark_time(store: Store, kind: str, target: str) -> int:
    return store.value("SELECT at FROM mark_times WHERE kind = ? AND target = ?", (kind, target)) or 0


def set_mark_time(store: Store, kind: str, target: str, at: int) -> None:
    store.rows("INSERT OR REPLACE INTO mark_times VALUES (?, ?, ?)", (kind, target, at))


def load_mark(store: Store, kind: str, session: int, target: str) -> Mark | None:
    if not (at := mark_time(store, kind, target)):
        return None
    place = _MARKS[kind]
    found = store.rows(
        f"SELECT {place.columns} FROM {place.table} WHERE {_condition(place)}",
        {"pk": session, "target": target},
    )
    return Mark(at, list(found[0]) if found else None)


def save_mark(store: Store, clean: Cleaner, kind: str, session: int, target: str, mark: Mark) -> None:
    """Raises `msgspec.ValidationError` for a value of the wrong shape."""
    place = _MARKS[kind]
    values: dict[str, Any] = {"pk": session, "target": target}
    store.rows(f"DELETE FROM {place.table} WHERE {_condition(place)}", values)
    if mark.value is not None:
        given = msgspec.convert(mark.value, place.shape)
        named = {
            f"value{at}": clean(each) if isinstance(each, str) else each for at, each in enumerate(given)
        }
        slots = ", ".join([*place.where.values(), *(f":{name}" for name in named)])
        store.rows(
            f"INSERT INTO {place.table} ({', '.join(place.where)}, {place.columns}) VALUES ({slots})",
            values | named,
        )
    set_mark_time(store, kind, target, mark.at)
    if kind == "name":
        store.rows("UPDATE sessions SET revision = revision + 1 WHERE pk = ?", (session,))


def burial(store: Store, key: Key) -> tuple[str, float, str] | None:
    """A session's tombstone: why it went, its last activity, and the id of the session that it went with."""
    query = """SELECT reason, coalesce(as_of, 0), coalesce(family, id) FROM tombstones
               WHERE source = ? AND id = ?"""
    return next(((reason, as_of, family) for reason, as_of, family in store.rows(query, key)), None)


def bury(store: Store, key: Key, family: str) -> None:
    store.rows(
        """INSERT INTO tombstones (source, id, reason, family) VALUES (?1, ?2, 'forgotten', ?3)
           ON CONFLICT DO UPDATE SET reason = 'forgotten', family = ?3""",
        (*key, family),
    )
    store.rows("DELETE FROM synced WHERE source = ? AND id = ?", key)


def unbury(store: Store, key: Key) -> None:
    store.rows("DELETE FROM tombstones WHERE source = ? AND id = ?", key)


def _condition(place: _MarkTable) -> str:
    return " AND ".join(f"{column} = {value}" for column, value in place.where.items())

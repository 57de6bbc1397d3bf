"""Deleting sessions, their tombstones, and purging what deletion leaves in the file."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import json

from backtrail.store.database import Store
from backtrail.store.rescrub import finish_purge
from backtrail.store.sessions import SessionRow
from backtrail.store.tables import TABLES

Reason = Literal["forgotten", "pruned"]

_AMONG = "IN (SELECT value FROM json_each(?1))"


class Family(NamedTuple):
    """A session with its subagents and reviews, at any depth. They stay or go together."""

    head: SessionRow
    members: list[SessionRow]

    @property
    def updated_at(self) -> float:
        return max(member.updated_at or 0 for member in self.members)


class Tombstone(NamedTuple):
    source: str
    id: str
    reason: Reason
    project: str | None


def families(rows: Iterable[SessionRow]) -> list[Family]:
    """Group the rows. One whose parent is not among them heads a family of its own."""
    by_identity = {(row.source, row.id): row for row in rows}
    found: dict[int, Family] = {}
    for row in by_identity.values():
        head, seen = row, {row.pk}
        while head.kind != "main" and (parent := by_identity.get((head.source, head.parent_id or ""))):
            if parent.pk in seen:
                head = row
                break
            head = parent
            seen.add(head.pk)
        found.setdefault(head.pk, Family(head, [])).members.append(row)
    return list(found.values())


def delete_family(store: Store, family: Family, reason: Reason | None) -> None:
    """Call it under the refresh lock, or a read in flight would store the rest of a session alone."""
    head = family.head
    with store.transaction():
        for row in family.members:
            _erase(store, row.pk, row.source, row.id)
            if reason:
                store.rows(
                    """INSERT OR REPLACE INTO tombstones (source, id, reason, as_of, project, family)
                       VALUES (?, ?, ?, ?, ?, ?)""",
                    (row.source, row.id, reason, family.updated_at, head.project_path, head.id),
                )
        schedule_purge(store)


def _erase(store: Store, pk: int, source: str, session_id: str) -> None:
    for table in TABLES:
        if table.erase:
            store.rows(table.erase, {"pk": pk, "source": source, "id": session_id})


def merge_into_owner(store: Store, source: str, owner: str) -> None:
    """Delete a source's sessions that `owner` has too, unless they have more prompts than the owner's.

    Pins, names and marks move across.
    """
    prompts = "(SELECT count(*) FROM turns WHERE session = {}.pk AND role = 'user')"
    for old, new, session_id in store.rows(
        f"""SELECT old.pk, new.pk, id FROM sessions AS old JOIN sessions AS new USING (id)
           WHERE old.source = ? AND new.source = ? AND new.has_messages
             AND {prompts.format("new")} >= {prompts.format("old")}""",
        (source, owner),
    ):
        with store.transaction():
            for table in (table.name for table in TABLES if table.marks):
                store.rows(f"UPDATE OR IGNORE {table} SET session = ? WHERE session = ?", (new, old))
            store.rows(
                "UPDATE OR IGNORE set_aside SET target = ? WHERE scope = 'session' AND target = ?",
                (f"{owner}:{session_id}", f"{source}:{session_id}"),
            )
            store.rows("UPDATE sessions SET revision = revision + 1 WHERE pk = ?", (new,))
            _erase(store, old, source, session_id)
            store.rows("DELETE FROM checkpoints WHERE source = ? AND id = ?", (source, session_id))


def tombstones(store: Store) -> list[Tombstone]:
    """Those of the families' heads."""
    query = "SELECT source, id, reason, project FROM tombstones WHERE id = coalesce(family, id)"
    return [Tombstone(*row) for row in store.rows(query)]


def buried(store: Store) -> set[tuple[str, str]]:
    """Every forgotten or pruned session, by (source, id)."""
    return {(source, session_id) for source, session_id in store.rows("SELECT source, id FROM tombstones")}


def lift_tombstones(store: Store, lifted: Iterable[Tombstone]) -> None:
    with store.transaction():
        store.run_many(
            "DELETE FROM tombstones WHERE source = ?1 AND ?2 IN (id, family)",
            ((stone.source, stone.id) for stone in lifted),
        )
        # Subagents that appeared meanwhile were passed over without a tombstone of their own.
        store.rows(
            """DELETE FROM checkpoints WHERE (id, source) NOT IN (SELECT id, source FROM sessions)
               AND (source, id) NOT IN (SELECT source, id FROM tombstones)"""
        )


def sharing_turns(store: Store, sessions: Collection[int]) -> list[int]:
    """Other sessions that hold a copy of one of these sessions' messages."""
    found = store.rows(
        f"""SELECT DISTINCT theirs.session FROM turns AS ours
            JOIN turns AS theirs ON theirs.key = ours.key AND theirs.text = ours.text
            WHERE ours.session {_AMONG} AND theirs.session NOT {_AMONG} AND ours.role IN ('user', 'assistant')
              AND (ours.inherited OR theirs.inherited OR ours.at = theirs.at)""",
        (json.encode(list(sessions)).decode(),),
    )
    return [session for (session,) in found]


def messages(store: Store, sessions: Iterable[int]) -> Iterator[str]:
    for session in sessions:
        query = "SELECT text FROM turns WHERE session = ? AND role IN ('user', 'assistant')"
        yield from (text for (text,) in store.rows(query, (session,)))


def with_unique_content(store: Store) -> set[int]:
    """Sessions that reading the transcript again would not restore: rewound turns, a pin or a name."""
    found = store.rows(
        """SELECT session FROM turns WHERE superseded UNION SELECT session FROM pins
           UNION SELECT session FROM names WHERE chosen IS NOT NULL"""
    )
    return {session for (session,) in found}


def with_superseded_turns(store: Store) -> set[int]:
    return {session for (session,) in store.rows("SELECT DISTINCT session FROM turns WHERE superseded")}


def turn_keys(store: Store, session: int) -> set[int]:
    return {key for (key,) in store.rows("SELECT key FROM turns WHERE session = ?", (session,))}


def schedule_purge(store: Store) -> None:
    """Have the next refresh purge, should this command not get to it."""
    store.set_meta("vacuum_due", 1)


def is_purge_scheduled(store: Store) -> bool:
    return bool(store.meta("vacuum_due"))


def purge(store: Store) -> bool:
    """Leave no trace of deleted rows. False if a reader holds the log: a later refresh then empties it."""
    full_text = "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE % USING fts5(%'"
    with store.transaction():
        for (table,) in store.rows(full_text):
            # Until then a deleted row's words are only marked as deleted.
            store.rows(f"""INSERT INTO "{table}" ("{table}") VALUES ('optimize')""")
    # Writing the file anew gives the space back. In memory it would cost the store's whole size.
    store.rows("PRAGMA temp_store = FILE")
    try:
        store.rows("VACUUM")
    finally:
        store.rows("PRAGMA temp_store = MEMORY")
    with store.transaction():
        store.set_meta("vacuum_due", None)
        store.set_meta("purge_due", 1)
    finish_purge(store)
    return not store.meta("purge_due")

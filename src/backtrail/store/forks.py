"""Forks: finding those that left no link on disk, and which session answers for a copied turn."""

from backtrail.store.database import Store
from backtrail.store.turns import recount

_LEAST_SHARED = 2

# A condition on `turns AS turn`. A copy counts only where neither the original nor an older copy survives.
# A copy that was restamped or imported shares no key with its original, and goes by the session's link.
IS_CREDITED = """(NOT turn.inherited OR NOT EXISTS (
    SELECT 1 FROM turns AS twin
    JOIN sessions AS theirs ON theirs.pk = twin.session
    JOIN sessions AS mine ON mine.pk = turn.session
    WHERE twin.key = turn.key AND twin.session != turn.session AND twin.text = turn.text
      AND theirs.source = mine.source
      AND (NOT twin.inherited
           OR (coalesce(theirs.created_at, 0), theirs.id) < (coalesce(mine.created_at, 0), mine.id))
    UNION ALL
    SELECT 1 FROM sessions AS mine
    JOIN sessions AS origin ON origin.id = mine.forked_from AND origin.source = mine.source
    JOIN turns AS twin ON twin.session = origin.pk AND twin.number = turn.number
    WHERE mine.pk = turn.session AND origin.created_at < mine.created_at
    UNION ALL
    SELECT 1 FROM sessions AS mine JOIN sessions AS origin ON origin.id = mine.metadata ->> 'imported_from'
    WHERE mine.pk = turn.session AND origin.pk != mine.pk))"""


def _note_new_origins(store: Store, since_pk: int) -> None:
    """Have the copies of sessions that were stored after `since_pk` looked at again by what is derived."""
    for copy, revision in store.rows(
        """UPDATE sessions SET revision = revision + 1 WHERE pk <= ?1
           AND coalesce(forked_from, metadata ->> 'imported_from') IN (SELECT id FROM sessions WHERE pk > ?1)
           RETURNING pk, revision""",
        (since_pk,),
    ):
        store.rows("UPDATE turns SET revision = ? WHERE session = ? AND inherited", (revision, copy))


def settle_copies(store: Store) -> None:
    """An import that nobody went on with is no session of its own, unless it is all that is left."""
    with store.transaction():
        _note_new_origins(store, int(store.meta("copies_settled") or 0))
        store.set_meta("copies_settled", str(store.value("SELECT coalesce(max(pk), 0) FROM sessions")))
        store.rows(
            """UPDATE sessions AS copy SET has_messages = NOT EXISTS (
                   SELECT 1 FROM sessions WHERE id = copy.metadata ->> 'imported_from'
                   UNION ALL SELECT 1 FROM tombstones WHERE id = copy.metadata ->> 'imported_from')
               WHERE message_count = 0 AND metadata ->> 'imported_from' != id"""
        )


def link_copies(store: Store, session: int) -> None:
    """Of two sessions that begin alike, the one that went its own way later is the fork."""
    for (other,) in store.rows(
        """SELECT DISTINCT theirs.session
           FROM (SELECT key, text, at FROM turns
                 WHERE session = ?1 AND role = 'user' ORDER BY number LIMIT 1) AS first
           JOIN turns AS theirs ON theirs.key = first.key AND theirs.session != ?1
            AND theirs.text = first.text AND theirs.at = first.at
           JOIN sessions AS a ON a.pk = ?1
           JOIN sessions AS b ON b.pk = theirs.session AND b.source = a.source AND b.cwd IS a.cwd
           WHERE a.kind = 'main' AND b.kind = 'main' AND a.forked_from IS NULL AND b.forked_from IS NULL""",
        (session,),
    ):
        mine, theirs = _own_since(store, session, other), _own_since(store, other, session)
        if mine != theirs:
            _mark_fork(store, *((session, other) if mine > theirs else (other, session)))
        if mine > theirs:
            return


def _own_since(store: Store, session: int, other: int) -> float:
    """When the first turn was made that the other session lacks; 0 if there is none."""
    since: float | None = store.value(
        """SELECT min(at) FROM turns WHERE session = ?
           AND key NOT IN (SELECT key FROM turns WHERE session = ?)""",
        (session, other),
    )
    return since or 0


def _mark_fork(store: Store, fork: int, parent: int) -> None:
    shared = "session = ?1 AND key IN (SELECT key FROM turns WHERE session = ?2)"
    if store.value(f"SELECT count(*) FROM turns WHERE {shared}", (fork, parent)) < _LEAST_SHARED:
        return
    revision = store.value(
        """UPDATE sessions SET forked_from = (SELECT id FROM sessions WHERE pk = ?2), revision = revision + 1
           WHERE pk = ?1 RETURNING revision""",
        (fork, parent),
    )
    store.rows(f"UPDATE turns SET inherited = 1, revision = ?3 WHERE {shared}", (fork, parent, revision))
    recount(store, fork)

"""Counting what was read, for the checks that a source still yields sessions."""

from typing import NamedTuple

from backtrail.store.database import Store


class Silent(NamedTuple):
    """A transcript that was read, and gave no message."""

    id: str
    has_turns: bool
    has_skipped: bool


def silent_since_last_message(store: Store, source: str) -> tuple[list[Silent], bool]:
    """The silent transcripts newer than any with a message, and whether there is one with a message."""
    read = "FROM sessions JOIN checkpoints USING (source, id) WHERE source = ?1 AND present"
    newest = store.value(f"SELECT max(modified) {read} AND has_messages", (source,))
    found = store.rows(
        f"""SELECT id, EXISTS (SELECT 1 FROM turns WHERE session = pk), skipped IS NOT NULL {read}
            AND NOT has_messages AND kind = 'main' AND modified > ?2 ORDER BY modified DESC""",
        (source, newest or 0),
    )
    return [Silent(*row) for row in found], newest is not None


def read_until(store: Store, source: str) -> dict[str, tuple[str, float]]:
    """By id: the fingerprint of what was last read of a session, and the time of its last turn."""
    found = store.rows(
        """SELECT id, fingerprint, coalesce(updated_at, 0) FROM checkpoints JOIN sessions USING (source, id)
           WHERE source = ?""",
        (source,),
    )
    return {session_id: (fingerprint, until) for session_id, fingerprint, until in found}


def sources_with_silent_sessions(store: Store) -> list[str]:
    return [
        name
        for (name,) in store.rows("SELECT DISTINCT source FROM sessions WHERE present AND NOT has_messages")
    ]

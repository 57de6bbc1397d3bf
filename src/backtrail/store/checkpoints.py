"""How far each session's source has been read."""

from collections.abc import Iterable

from msgspec import json, structs

from backtrail.store.database import Store
from backtrail.store.records import Checkpoint

Presence = dict[tuple[str, str], tuple[bool, str | None]]


def load_checkpoints(store: Store) -> dict[tuple[str, str], Checkpoint]:
    """Every checkpoint by (source, id), without its bulky state."""
    return {
        (source, session_id): Checkpoint(
            path=path,
            fingerprint=fingerprint,
            version=version,
            modified=modified,
            watched=json.decode(watched) if watched else {},
            skipped=json.decode(skipped) if skipped else {},
        )
        for source, session_id, path, fingerprint, version, modified, watched, skipped in store.rows(
            "SELECT source, id, path, fingerprint, version, modified, watched, skipped FROM checkpoints"
        )
    }


def load_state(store: Store, source: str, session_id: str) -> bytes | None:
    state: bytes | None = store.value(
        "SELECT state FROM checkpoints WHERE source = ? AND id = ?", (source, session_id)
    )
    return state


def save_checkpoint(store: Store, source: str, session_id: str, checkpoint: Checkpoint) -> None:
    watched, skipped = (
        json.encode(part).decode() if part else None for part in (checkpoint.watched, checkpoint.skipped)
    )
    place = (checkpoint.path, checkpoint.fingerprint, checkpoint.version, checkpoint.modified)
    store.rows(
        "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (source, session_id, *place, watched, skipped, checkpoint.state),
    )


def pass_over(store: Store, source: str, session_id: str, seen: Checkpoint) -> None:
    """Note that the source was seen as it is now, and that nothing of it was kept."""
    save_checkpoint(store, source, session_id, structs.replace(seen, state=b"", watched={}))


def passed_over(store: Store) -> set[tuple[str, str]]:
    found = store.rows("SELECT source, id FROM checkpoints WHERE length(state) = 0")
    return {(source, session_id) for source, session_id in found}


def forget(store: Store, identities: Iterable[tuple[str, str]]) -> None:
    """Have these sessions read again from their start."""
    store.run_many("DELETE FROM checkpoints WHERE source = ? AND id = ?", identities)


def forget_unstored(store: Store) -> None:
    """Have sessions that were passed over read again."""
    store.rows(
        """DELETE FROM checkpoints
           WHERE NOT ifnull(length(state), 0) OR (id, source) NOT IN (SELECT id, source FROM sessions)"""
    )


def presence(store: Store) -> Presence:
    """Whether each stored session's transcript was there at the last scan, and where."""
    found = store.rows("SELECT source, id, present, source_path FROM sessions WHERE origin_machine IS NULL")
    return {(source, session_id): (bool(present), path) for source, session_id, present, path in found}


def set_presence(store: Store, changes: Iterable[tuple[bool, str, str]]) -> None:
    with store.transaction():
        store.run_many("UPDATE sessions SET present = ? WHERE source = ? AND id = ?", changes)


def forgotten(store: Store) -> set[tuple[str, str]]:
    found = store.rows("SELECT source, id FROM tombstones WHERE reason = 'forgotten'")
    return {(source, session_id) for source, session_id in found}

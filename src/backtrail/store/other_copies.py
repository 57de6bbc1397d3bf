"""Keeping the turns that only another copy of a session has. They are stored as superseded."""

from collections.abc import Iterator
from typing import Any

from msgspec import structs

from backtrail.base.scrub import differs_only_in_marks
from backtrail.sources.readers.values import digest
from backtrail.store import outputs
from backtrail.store.database import Store
from backtrail.store.records import Batch, NewTurn, Work
from backtrail.store.work import save_work
from backtrail.store.writer import write_turns


def keep_own_turns(store: Store, batch: Batch) -> bool:
    """Return whether the copy had any. The session's facts and its current turns stay as they are."""
    with store.transaction():
        session = store.value("SELECT pk FROM sessions WHERE id = ? AND source = ?", (batch.id, batch.source))
        if session is None or not (turns := list(_own_turns(store, session, batch.turns))):
            return False
        revision = store.value(
            "UPDATE sessions SET revision = revision + 1 WHERE pk = ? RETURNING revision", (session,)
        )
        keys = {turn.key for turn in turns}
        own = structs.replace(batch, turns=turns, outcomes=[], retracted=[], inherited_count=0)
        write_turns(store, session, revision, own)
        save_work(store, batch.source, session, revision, _work_of(batch.work, keys))
        for block in batch.blocks:
            if output := {key: text for key, text in outputs.unpack(block.data).items() if key in keys}:
                outputs.save_block(store, session, outputs.pack(output), may_exist=True)
    return True


def _own_turns(store: Store, session: int, turns: list[NewTurn]) -> Iterator[NewTurn]:
    found = store.rows("SELECT key, text, superseded FROM turns WHERE session = ?", (session,))
    stored = {key: (text, superseded) for key, text, superseded in found}
    for turn in turns:
        key = turn.key
        if key in stored and not _may_be_the_same(stored[key][0], turn.text):
            key = digest(f"{key}\0{turn.text}")  # both sides gave the next turn the same id
        before, is_superseded = stored.get(key, (None, True))
        # One that was kept earlier is written again once a redact pattern has been removed.
        if before is None or (is_superseded and before != turn.text and not before.startswith(turn.text)):
            yield structs.replace(turn, key=key, superseded=True)


def _may_be_the_same(stored: str, text: str) -> bool:
    return stored.startswith(text) or text.startswith(stored) or differs_only_in_marks(stored, text)


def _work_of(work: Work, turn_keys: set[int]) -> Work:
    def own(rows: dict[int, Any]) -> dict[int, Any]:
        return {key: row for key, row in rows.items() if row.turn_key in turn_keys}

    return Work(own(work.edits), own(work.commits), own(work.pull_requests), own(work.requests))

"""Scrubbing kept rows again after the rules changed, and purging the old text."""

from collections.abc import Callable
from typing import Any

from msgspec import json

from backtrail.base.scrub import Cleaner
from backtrail.store import outputs
from backtrail.store.database import Store
from backtrail.store.derived import drop_derived

_ROWS_AT_ONCE = 2000
_BLOCKS_AT_ONCE = 40


def is_scrubbed(store: Store, clean: Cleaner) -> bool:
    return bool(store.meta("scrubber") == clean.version)


def is_outdated(store: Store, clean: Cleaner) -> bool:
    """Whether it holds rows that other rules scrubbed. A new store has none."""
    return store.meta("scrubber") not in (None, clean.version)


def rescrub(store: Store, clean: Cleaner) -> None:
    """Call it under the refresh lock. An interrupted run starts over, since the version is written last."""
    if store.meta("scrubber") is not None:
        _clean_kept_rows(store, clean)
        with store.transaction():
            drop_derived(store)
            # Both hold text, and both come back from the files.
            store.rows("DELETE FROM checkpoints; DELETE FROM notes")
            store.set_meta("purge_due", 1)
    store.set_meta("scrubber", clean.version)


def finish_purge(store: Store) -> None:
    """Deleted text stays in the log while a reader has it open, so this is tried until it works."""
    if store.meta("purge_due") and store.empty_log():
        store.set_meta("purge_due", None)


def _clean_kept_rows(store: Store, clean: Cleaner) -> None:
    def in_json(change: Callable[[Any], Any]) -> Callable[[str], str]:
        return lambda stored: json.encode(change(json.decode(stored))).decode()

    def block(data: bytes) -> bytes:
        before = outputs.unpack(data)
        after = {key: clean(text) for key, text in before.items()}
        return data if after == before else outputs.pack(after).data

    todos = in_json(lambda items: [item | {"text": clean(item["text"])} for item in items])
    paths = in_json(lambda items: [clean.path(item) for item in items])
    prose = dict.fromkeys(("agent_title", "user_title", "opening", "ending_detail", "plan"), clean)
    places = dict.fromkeys(("cwd", "repository", "worktree", "branch", "source_path"), clean.path)
    _rewrite(store, "sessions", {**prose, **places, "todos": todos, "metadata": in_json(clean.deep)})
    _rewrite(store, "turns", {"text": clean, "tool": clean, "paths": paths})
    _rewrite(store, "output_blocks", {"data": block}, _BLOCKS_AT_ONCE)
    _rewrite(store, "pins", {"note": clean})
    _rewrite(store, "names", {"chosen": clean, "generated": clean})


def _rewrite(
    store: Store, table: str, changes: dict[str, Callable[[Any], Any]], page: int = _ROWS_AT_ONCE
) -> None:
    select = f"SELECT rowid, {', '.join(changes)} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {page}"
    update = f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in changes)} WHERE rowid = ?"
    last = 0
    while True:
        with store.transaction():
            found = store.rows(select, (last,))
            for row, *before in found:
                after = [
                    value and change(value) for change, value in zip(changes.values(), before, strict=True)
                ]
                if after != before:
                    store.rows(update, (*after, row))
        if not found:
            return
        last = found[-1][0]

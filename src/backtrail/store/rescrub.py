"""Scrubbing kept rows again after the rules changed, and purging the old text."""

import math
from collections.abc import Iterator

from backtrail.base.scrub import Cleaner
from backtrail.store import outputs
from backtrail.store.database import Row, Store
from backtrail.store.derived import drop_derived
from backtrail.store.tables import ARCHIVE, CACHES, Table


def is_scrubbed(store: Store, clean: Cleaner) -> bool:
    return bool(store.meta("scrubber") == clean.version)


def is_outdated(store: Store, clean: Cleaner) -> bool:
    """Whether it holds rows that other rules scrubbed. A new store has none."""
    return store.meta("scrubber") not in (None, clean.version)


def texts(store: Store) -> Iterator[str]:
    """What a new pattern would be applied to: the turns, then the commands' output, then the diffs."""
    for table, column in (("turns", "text"), ("output_blocks", "data"), ("edits", "hunks")):
        query = f"SELECT pk, {column} FROM {table} WHERE pk > ? AND {column} NOTNULL ORDER BY pk LIMIT 100"
        last = 0
        while found := store.rows(query, (last,)):
            last = found[-1][0]
            for _, value in found:
                if table == "output_blocks":
                    yield from outputs.unpack(value).values()
                else:
                    yield outputs.unpack_text(value) if table == "edits" else value


def rescrub(store: Store, clean: Cleaner) -> set[int]:
    """Return the sessions whose turns, output or other rows changed.

    Call it under the refresh lock. An interrupted run starts over, since the version is written last.
    """
    changed: set[int] = set()
    if store.meta("scrubber") is not None:
        for table in ARCHIVE:
            changed.update(_rewrite(store, table, clean))
        with store.transaction():
            drop_derived(store)
            for table in CACHES:
                store.rows(f"DELETE FROM {table.name}")
            store.set_meta("purge_due", 1)
    store.set_meta("scrubber", clean.version)
    return changed


def finish_purge(store: Store) -> None:
    """Deleted text stays in the log while a reader has it open, so this is tried until it works."""
    if store.meta("purge_due") and store.empty_log():
        store.set_meta("purge_due", None)


def _rewrite(store: Store, table: Table, clean: Cleaner) -> set[int]:
    changed: set[int] = set()
    scrubs = {name: content.scrub for name, content in table.columns.items() if content.scrub}
    if not scrubs:
        return changed
    has_session = store.value("SELECT 1 FROM pragma_table_info(?) WHERE name = 'session'", (table.name,))
    key = ", ".join(store.key_columns(table.name))
    width = key.count(",") + 1
    slots = ", ".join("?" * width)
    select = f"""SELECT {key}, {", ".join(scrubs)} FROM {table.name} WHERE ({key}) > ({slots})
                 ORDER BY {key} LIMIT {table.rows_at_once}"""
    # Two keys may be scrubbed to the same text, and then one row is enough.
    update = f"""UPDATE OR REPLACE {table.name} SET {", ".join(f"{name} = ?" for name in scrubs)}
                 WHERE ({key}) = ({slots}) RETURNING {"session" if has_session else 0}"""
    last: Row = (-math.inf,) * width
    while True:
        with store.transaction():
            found = store.rows(select, last)
            for row in found:
                last, before = row[:width], list(row[width:])
                after = [
                    value and scrub(clean, value)
                    for scrub, value in zip(scrubs.values(), before, strict=True)
                ]
                if after != before:
                    changed.add(store.value(update, (*after, *last)))
        if not found:
            return changed - {0}

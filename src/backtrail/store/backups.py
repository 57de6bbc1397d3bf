"""Copies of the store: writing one, and remembering where they are."""

from collections.abc import Collection
from os import fsdecode, fsencode
from pathlib import Path

import apsw
from msgspec import msgpack

from backtrail.base.log import log_ignored
from backtrail.errors import SourceError
from backtrail.sources.readers.sqlite import query_database
from backtrail.store.database import Store

_MOST_REMEMBERED = 1000


def write_copy(store: Store, target: Path) -> None:
    """Write one consistent view to an empty file. Other processes may go on writing."""
    store.rows("VACUUM INTO ?", (str(target),))


def remember_copy(store: Store, path: Path, *, instead_of: Path | None = None) -> None:
    with store.transaction():
        others = [known for known in known_copies(store) if known not in (path, instead_of)]
        paths = [*others, path][-_MOST_REMEMBERED:]
        store.rows(
            "INSERT OR REPLACE INTO meta VALUES ('copies', ?)", (msgpack.encode(list(map(fsencode, paths))),)
        )


def known_copies(store: Store) -> list[Path]:
    stored = store.meta("copies")
    return [Path(fsdecode(path)) for path in msgpack.decode(stored)] if stored else []


def holds_any(copy: Path, identities: Collection[tuple[str, str]]) -> bool:
    """A copy that cannot be read is taken to hold them."""

    def stored(connection: apsw.Connection) -> list[tuple[object, ...]]:
        return list(connection.execute("SELECT source, id FROM sessions"))

    try:
        return not set(query_database(copy, stored)).isdisjoint(identities)
    except SourceError:
        log_ignored()
        return True

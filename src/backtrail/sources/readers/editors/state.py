"""An editor's `state.vscdb`. It also holds login tokens, so only named keys are ever selected."""

from typing import Any

import apsw

from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.sqlite import columns

STATE_FILE = "state.vscdb"


def item(connection: apsw.Connection, key: str) -> Any:
    """The JSON under one key of `ItemTable`, or None."""
    try:
        found = connection.execute("SELECT CAST(value AS BLOB) FROM ItemTable WHERE key = ?", (key,))
    except apsw.SQLError:
        if columns(connection, "ItemTable"):
            raise
        return None  # the database was only just created
    return decode_embedded(found.get)

"""What `doctor`'s checks of the editors' databases share."""

from collections.abc import Iterable, Mapping

import apsw

from backtrail.errors import SourceError
from backtrail.model import Check
from backtrail.sources.readers.sqlite import columns

# How many of the newest sessions a check opens.
SAMPLE_SIZE = 20


def unreadable(name: str, error: SourceError) -> Check:
    return Check(name, "fail", str(error), "Make the file readable, or quit the agent, and run doctor again.")


def missing_column(connection: apsw.Connection, tables: Mapping[str, Iterable[str]]) -> str | None:
    for table, wanted in tables.items():
        if not (present := columns(connection, table)):
            return f"has no table `{table}`"
        if absent := [name for name in wanted if name not in present]:
            return f"has no column `{table}.{absent[0]}`"
    return None

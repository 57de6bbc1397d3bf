"""What `doctor` checks about the Cursor CLI: that its newest stores still have the parts that are read."""

from collections.abc import Iterable, Iterator

import apsw

from backtrail.base.text.prose import count
from backtrail.errors import SourceError
from backtrail.model import Check
from backtrail.sources.agents.cursor_cli.session import count_prompts, select_session
from backtrail.sources.base import Ref
from backtrail.sources.readers.cursor_common.layout import STORE_FILE
from backtrail.sources.readers.format_checks import SAMPLE_SIZE, moved, unreadable
from backtrail.sources.readers.sqlite import missing_column, query_database

_NAME = "cursor-cli: format"
_TABLES = {"meta": ("key", "value"), "blobs": ("id", "data")}


def checks(refs: Iterable[Ref]) -> Iterator[Check]:
    stores = sorted((ref for ref in refs if ref.path.endswith(STORE_FILE)), key=lambda ref: -ref.modified)
    for ref in stores[:SAMPLE_SIZE]:
        try:
            problem = query_database(ref.path, _problem)
        except SourceError as error:
            yield unreadable(_NAME, error)
            return
        if problem:
            yield moved(_NAME, "the Cursor CLI", f"{ref.path} {problem}.")
            return
    if stores:
        checked = count(len(stores[:SAMPLE_SIZE]), "recent store")
        yield Check(_NAME, "ok", f"The meta row and the message blobs are in place in {checked}.")


def _problem(connection: apsw.Connection) -> str | None:
    if not connection.execute("SELECT count(*) FROM sqlite_schema").get:
        return None
    if missing := missing_column(connection, _TABLES):
        return missing
    if not connection.execute("SELECT 1 FROM blobs WHERE octet_length(data) > 0 LIMIT 1").get:
        return None  # opened but never used
    stored = select_session(connection)
    if not stored.meta:
        return "has no row '0' of hex or plain JSON in the table `meta`"
    if "latestRootBlobId" not in stored.meta:
        return "has no `latestRootBlobId` in its `meta` row"
    if stored.meta["latestRootBlobId"] and not count_prompts([*stored.events, *stored.turns]):
        return "has no messages under field 1 or 8 of the blob that `latestRootBlobId` names"
    return None

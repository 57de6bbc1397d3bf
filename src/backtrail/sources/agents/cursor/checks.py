"""What `doctor` checks about Cursor: that its database still has the tables and fields that are read."""

from collections.abc import Iterator
from pathlib import Path

import apsw

from backtrail.errors import SourceError
from backtrail.model import Check
from backtrail.sources.agents.cursor import rows
from backtrail.sources.agents.cursor.bubbles import Bubbles
from backtrail.sources.agents.cursor.rows import Json
from backtrail.sources.agents.cursor.scan import global_database
from backtrail.sources.events import Prompt
from backtrail.sources.readers.editors.state import item
from backtrail.sources.readers.format_checks import SAMPLE_SIZE, moved, unreadable
from backtrail.sources.readers.sqlite import columns, database_exists, missing_column, query_database
from backtrail.sources.readers.values import mapping

_NAME = "cursor: format"
_TABLES = {"ItemTable": ("key", "value"), "cursorDiskKV": ("key", "value")}


def checks(user_folders: list[Path]) -> Iterator[Check]:
    for database in map(global_database, user_folders):
        try:
            if not database_exists(database):
                continue
            problem = query_database(database, _problem)
        except SourceError as error:
            yield unreadable(_NAME, error)
            continue
        if problem:
            yield moved(_NAME, "Cursor", f"{database} {problem}.")
        else:
            yield Check(
                _NAME, "ok", f"The chat lists, conversations and messages are in place in {database}."
            )


def _problem(connection: apsw.Connection) -> str | None:
    newer = {"composerHeaders": ("composerId", "value")} if columns(connection, "composerHeaders") else {}
    if missing := missing_column(connection, {**_TABLES, **newer}):
        return missing
    listed = item(connection, "composer.composerHeaders")
    if listed is not None and "allComposers" not in mapping(listed):
        return "has no `allComposers` in `ItemTable['composer.composerHeaders']`"
    newest = {
        row.id: rows.composer(connection, row.id) for row in rows.composer_rows(connection)[:SAMPLE_SIZE]
    }
    if newest:
        return _message_problem(connection, newest)
    if rows.has_bubbles(connection) or any(h.get("name") for h in rows.global_headers(connection).values()):
        return "lists chats but has no `composerData:<id>` keys in `cursorDiskKV`"
    return None


def _message_problem(connection: apsw.Connection, composers: dict[str, Json]) -> str | None:
    if not any(name in composer for composer in composers.values() for name in rows.MESSAGE_LISTS):
        return "has no `fullConversationHeadersOnly` in its newest `composerData` rows"
    problem = None
    for conversation, composer in composers.items():
        if any(composer.get(name) for name in rows.MESSAGE_LISTS):
            bubbles = Bubbles(connection, conversation, composer)
            if not bubbles.whole:
                problem = (
                    problem or "has no `bubbleId:<chat>:<id>` keys for its newest chats in `cursorDiskKV`"
                )
            elif any(isinstance(event, Prompt) and event.text for event in bubbles.events):
                return None
            else:
                problem = "has no `type` 1 with a `text` in its newest `bubbleId` rows"
    return problem

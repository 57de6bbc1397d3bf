"""Whose subagent a conversation is. Its own header says so only in recent builds."""

from functools import lru_cache, partial
from typing import Any

import apsw
import msgspec
from msgspec import Struct

from backtrail.sources.agents.cursor import rows
from backtrail.sources.agents.cursor.rows import Json
from backtrail.sources.readers.records import BadRecord, decode
from backtrail.sources.readers.sqlite import query_database
from backtrail.sources.readers.values import mapping, text

_QUICK_SEARCH_BYTES = 16 << 20


class _Children(Struct, rename="camel"):
    subagent_composer_ids: Any = None
    sub_composer_ids: Any = None


_CHILDREN = msgspec.json.Decoder(_Children)


def is_marked(conversation: str, composer: Json) -> bool:
    marks = ("isSubagent", "subagentInfo", "isBestOfNSubcomposer")
    return conversation.startswith("task-") or any(composer.get(mark) for mark in marks)


def stated_parent(composer: Json) -> str:
    info = mapping(composer.get("subagentInfo"))
    return text(info.get("parentComposerId")) or text(info.get("rootParentConversationId"))


def children(composer: Json) -> list[str]:
    return [*rows.strings(composer.get("subagentComposerIds")), *rows.strings(composer.get("subComposerIds"))]


def listing_parent(database: str, state: str, conversation: str, *, search_all: bool) -> str | None:
    """The conversation that lists this one as its child: among the last saved, or else among all."""
    found = _parents(database, state, _QUICK_SEARCH_BYTES).get(conversation)
    return found or (_parents(database, state, None).get(conversation) if search_all else None)


@lru_cache(maxsize=4)
def _parents(database: str, _state: str, budget: int | None) -> dict[str, str]:
    return query_database(database, partial(_select_parents, budget=budget))


def _select_parents(connection: apsw.Connection, budget: int | None) -> dict[str, str]:
    parents, spent = {}, 0
    for row in rows.composer_rows(connection):
        if budget is not None and spent > budget:
            break
        spent += row.size
        try:
            listed = decode(rows.raw_value(connection, f"composerData:{row.id}") or b"", _CHILDREN)
        except BadRecord:
            continue
        for child in (*rows.strings(listed.subagent_composer_ids), *rows.strings(listed.sub_composer_ids)):
            if child != row.id:
                parents[child] = row.id
    return parents

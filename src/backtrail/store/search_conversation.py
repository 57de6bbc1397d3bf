"""Reading the conversation around a passage."""

from collections.abc import Iterable
from typing import NamedTuple

from backtrail.model import Role, ToolKind
from backtrail.store.database import Store
from backtrail.store.search_reads import as_array


class Spoken(NamedTuple):
    """A turn without its text."""

    number: int
    role: Role
    kind: ToolKind | None
    at: float | None
    superseded: bool
    inherited: bool


_COLUMNS = ", ".join(Spoken._fields)


def conversation(store: Store, session: int) -> list[Spoken]:
    """Its prompts, replies, plans and questions in order, without those that were rewound."""
    found = store.rows(
        f"""SELECT {_COLUMNS} FROM turns WHERE session = ? AND NOT superseded
            AND (role IN ('user', 'assistant') OR kind IN ('plan', 'question')) ORDER BY position, number""",
        (session,),
    )
    return [Spoken(*row) for row in found]


def turn_facts(store: Store, session: int, numbers: Iterable[int]) -> dict[int, Spoken]:
    query = f"SELECT {_COLUMNS} FROM turns WHERE session = ? AND number IN (SELECT value FROM json_each(?))"
    return {row[0]: Spoken(*row) for row in store.rows(query, (session, as_array(numbers)))}


def turn_text(store: Store, session: int, number: int) -> str:
    return str(
        store.value("SELECT text FROM turns WHERE session = ? AND number = ?", (session, number)) or ""
    )

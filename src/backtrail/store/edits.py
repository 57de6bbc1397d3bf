"""Edits across all sessions, for `blame` and the `file:` filter."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import json

from backtrail.store.database import Store
from backtrail.store.forks import IS_CREDITED
from backtrail.store.sessions import sessions_by_pk


class StoredEdit(NamedTuple):
    session: int
    turn: int
    at: float | None
    superseded: bool
    path: str


class Prompt(NamedTuple):
    turn: int
    at: float | None
    superseded: bool
    text: str


def edits_containing(store: Store, fragment: str) -> list[StoredEdit]:
    """Successful edits of paths that hold `fragment`, in any case and with either kind of slash."""
    wanted = fragment.replace("\\", "/").casefold()
    # SQLite folds ASCII only, and sees the paths as JSON, so it narrows by the longest plain stretch.
    plain = "".join(c if c.isascii() and c.isprintable() and c not in '/"' else "\n" for c in wanted)
    found = store.rows(
        f"""SELECT session, number, at, superseded, paths FROM turns AS turn
            WHERE kind = 'edit' AND status = 'ok' AND instr(lower(paths), ?) AND {IS_CREDITED}""",
        (max(plain.split("\n"), key=len),),
    )
    return [
        StoredEdit(session, number, at, bool(superseded), path)
        for session, number, at, superseded, paths in found
        for path in json.decode(paths)
        if wanted in path.replace("\\", "/").casefold()
    ]


def prompts(store: Store, session: int, length: int) -> list[Prompt]:
    """The beginning of each thing that the agent was asked."""
    found = store.rows(
        """SELECT number, at, superseded, substr(text, 1, ?) FROM turns
           WHERE session = ? AND (role IN ('user', 'command') OR tool = 'task' AND kind IS NULL)
           ORDER BY number""",
        (length, session),
    )
    return [Prompt(*row) for row in found]


def session_ids(store: Store, numbers: Iterable[int]) -> dict[int, str]:
    return {row.pk: row.id for row in sessions_by_pk(store, numbers)}

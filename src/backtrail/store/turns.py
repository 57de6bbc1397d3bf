"""Reading a session's turns, and the facts that follow from them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import json

from backtrail.base.clock import to_datetime
from backtrail.model import Role, ToolKind, Turn
from backtrail.store import outputs
from backtrail.store.database import Row, Store
from backtrail.store.records import REWIND_KEPT_FILES

_COLUMNS = (
    "number, role, text, at, inherited, superseded, tool, kind, status, paths, key, output_block, refused"
)
_OPENING_LENGTH = 600
# Raise this when the rule for openings or subjects changes.
_RECOUNT_VERSION = 1


class Edit(NamedTuple):
    path: str
    position: int
    at: float | None
    inherited: bool


def load_turns(
    store: Store,
    session: int,
    *,
    superseded: bool = False,
    with_output: bool = False,
    offset: int = 0,
    limit: int | None = None,
) -> list[Turn]:
    """Turns in conversation order."""
    found = store.rows(
        f"""SELECT {_COLUMNS} FROM turns WHERE session = ? AND (? OR NOT superseded)
            ORDER BY position, number LIMIT ? OFFSET ?""",
        (session, superseded, -1 if limit is None else limit, offset),
    )
    return _to_turns(store, found, with_output=with_output)


def last_turns(
    store: Store, session: int, role: Role, *, kind: ToolKind | None = None, limit: int = 1, own: bool = False
) -> list[Turn]:
    """The newest turns of one role, newest first."""
    found = store.rows(
        f"""SELECT {_COLUMNS} FROM turns WHERE pk IN (
                SELECT pk FROM turns
                WHERE session = ?1 AND role = ?2 AND (?3 IS NULL OR kind = ?3) AND NOT superseded
                  AND NOT (?4 AND inherited)
                ORDER BY position DESC LIMIT ?5)
            ORDER BY position DESC""",
        (session, role, kind, own, limit),
    )
    return _to_turns(store, found)


def turn_by_key(store: Store, session: int, key: int | None) -> Turn | None:
    found = store.rows(f"SELECT {_COLUMNS} FROM turns WHERE key = ? AND session = ?", (key, session))
    return _to_turns(store, found)[0] if found else None


def edits(store: Store, session: int, *, rewound: bool = False) -> list[Edit]:
    """Successful edits, in order. `rewound` adds those that a rewind left in the files."""
    return [
        Edit(path, position, at, bool(inherited))
        for paths, position, at, inherited in store.rows(
            """SELECT paths, position, at, inherited FROM turns
               WHERE session = ?1 AND kind = 'edit' AND status = 'ok' AND paths IS NOT NULL
                 AND (NOT superseded OR (SELECT metadata ->> ?3 FROM sessions WHERE pk = ?1 AND ?2))
               ORDER BY position""",
            (session, rewound, REWIND_KEPT_FILES),
        )
        for path in json.decode(paths)
    ]


def files_edited(store: Store, session: int) -> list[str]:
    own = (edit.path for edit in edits(store, session, rewound=True) if not edit.inherited)
    return list(dict.fromkeys(own))


def recount(store: Store, session: int) -> None:
    """Bring the session's message count, opening prompt and subject in line with its turns."""
    from backtrail.store.subjects import course_of, save_subject  # only a write needs its patterns

    own, every = store.rows(
        """SELECT count(*) FILTER (WHERE NOT inherited AND NOT superseded), count(*)
           FROM turns WHERE session = ? AND role IN ('user', 'assistant')""",
        (session,),
    )[0]
    course = course_of(store, session)
    opening = course.requests[0][:_OPENING_LENGTH] if course.requests else None
    store.rows(
        "UPDATE sessions SET message_count = ?, has_messages = ?, opening = ? WHERE pk = ?",
        (own, every > 0, opening, session),
    )
    save_subject(store, session, course)


def recount_outdated(store: Store) -> None:
    """Reach the sessions that were stored under an older rule, whose transcripts may be gone."""
    if store.meta("recount") == _RECOUNT_VERSION:
        return
    with store.transaction():
        for (session,) in store.rows("UPDATE sessions SET revision = revision + 1 RETURNING pk"):
            recount(store, session)
        store.set_meta("recount", _RECOUNT_VERSION)


def last_call_named(store: Store, session: int, pattern: str) -> int | None:
    """The number of the latest call of a tool whose name matches."""
    calls = store.rows(
        """SELECT tool, number, max(position) AS latest FROM turns
           WHERE session = ? AND kind = 'other' AND NOT superseded GROUP BY tool ORDER BY latest DESC""",
        (session,),
    )
    return next((number for tool, number, _ in calls if re.search(pattern, tool or "")), None)


def refused_calls(store: Store, session: int) -> list[Turn]:
    """In order, without those that the user let run after all."""
    found = store.rows(
        f"""SELECT {_COLUMNS} FROM turns AS call WHERE session = ?1 AND refused AND NOT superseded
            AND NOT EXISTS (
                SELECT 1 FROM turns WHERE session = ?1 AND position > call.position AND NOT superseded
                  AND status = 'ok' AND tool = call.tool AND (text = call.text OR kind = 'plan'))
            ORDER BY position""",
        (session,),
    )
    return _to_turns(store, found)


def _to_turns(store: Store, found: Sequence[Row], *, with_output: bool = False) -> list[Turn]:
    blocks: dict[int, dict[int, str]] = {}

    def output(key: int, block: Any) -> str | None:
        if block is None or not with_output:
            return None
        if block not in blocks:
            blocks[block] = outputs.load_block(store, block)
        return blocks[block].get(key)

    return [
        Turn(
            number=number,
            role=role,
            text=text,
            at=to_datetime(at),
            inherited=bool(inherited),
            superseded=bool(superseded),
            tool=tool,
            kind=kind,
            status=status,
            paths=json.decode(paths) if paths else [],
            output=output(key, block),
            refused=bool(refused),
        )
        for (
            number,
            role,
            text,
            at,
            inherited,
            superseded,
            tool,
            kind,
            status,
            paths,
            key,
            block,
            refused,
        ) in found
    ]


def output_of(store: Store, session: int, number: int) -> str:
    found = store.rows(f"SELECT {_COLUMNS} FROM turns WHERE session = ? AND number = ?", (session, number))
    return (_to_turns(store, found, with_output=True)[0].output or "") if found else ""


def offset_of(store: Store, session: int, number: int) -> int:
    """How many turns `load_turns` gives before this one."""
    return int(
        store.value(
            """SELECT count(*) FROM turns WHERE session = ?1 AND NOT superseded
               AND (position, number) < (
                   SELECT position, number FROM turns WHERE session = ?1 AND number = ?2)""",
            (session, number),
        )
    )

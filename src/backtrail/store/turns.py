"""Reading a session's turns, and the facts that follow from them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import json

from backtrail.base.clock import to_datetime
from backtrail.base.text.prose import is_substantive
from backtrail.model import Role, ToolKind, Turn
from backtrail.store import outputs
from backtrail.store.database import Row, Store

_COLUMNS = (
    "number, role, text, at, inherited, superseded, tool, kind, status, paths, key, output_block, refused"
)
_OPENING_LENGTH = 600
_OPENING_CANDIDATES = 30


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


def edits(store: Store, session: int) -> list[Edit]:
    """Successful edits, in order."""
    return [
        Edit(path, position, at, bool(inherited))
        for paths, position, at, inherited in store.rows(
            """SELECT paths, position, at, inherited FROM turns
               WHERE session = ? AND kind = 'edit' AND status = 'ok' AND paths IS NOT NULL AND NOT superseded
               ORDER BY position""",
            (session,),
        )
        for path in json.decode(paths)
    ]


def files_edited(store: Store, session: int) -> list[str]:
    return list(dict.fromkeys(edit.path for edit in edits(store, session) if not edit.inherited))


def recount(store: Store, session: int) -> None:
    """Bring the session's message count and opening prompt in line with its turns."""
    own, every = store.rows(
        """SELECT count(*) FILTER (WHERE NOT inherited AND NOT superseded), count(*)
           FROM turns WHERE session = ? AND role IN ('user', 'assistant')""",
        (session,),
    )[0]
    store.rows(
        "UPDATE sessions SET message_count = ?, has_messages = ?, opening = ? WHERE pk = ?",
        (own, every > 0, _opening(store, session), session),
    )


def _opening(store: Store, session: int) -> str | None:
    """The first prompt that says what the work is, a fork's own before its copied ones."""
    candidates = store.rows(
        """SELECT role, substr(text, 1, ?) FROM turns WHERE pk IN (
               SELECT pk FROM turns
               WHERE session = ? AND (role IN ('user', 'command') OR tool = 'task' AND kind IS NULL)
               ORDER BY superseded, role = 'command', inherited, position LIMIT ?)
           ORDER BY superseded, role = 'command', inherited, position""",
        (_OPENING_LENGTH, session, _OPENING_CANDIDATES),
    )
    for role, text in candidates:
        if is_substantive(text) and (role != "command" or text not in ("/clear", "/compact", "/model")):
            return str(text)
    return str(candidates[0][1]) if candidates else None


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

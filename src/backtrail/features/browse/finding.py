"""Finding text in one session's words, paths, output and diffs."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from backtrail.base.text.diffs import hunks_of
from backtrail.model import Edit, Turn
from backtrail.store.database import Store
from backtrail.store.sessions import SessionRow
from backtrail.store.turns import load_turns
from backtrail.store.work import load_edits

_SCANNED_AT_ONCE = 20_000


class Found(NamedTuple):
    turn: Turn
    edits: list[Edit]


def turns_containing(
    store: Store, row: SessionRow, text: str, *, superseded: bool = False
) -> Iterator[Found]:
    """In any case, and in the order of the conversation."""
    wanted = text.casefold()
    edits: dict[int, list[Edit]] = {}
    for edit in load_edits(store, [row.pk]):
        edits.setdefault(edit.turn, []).append(edit)
    for offset in count(0, _SCANNED_AT_ONCE):
        turns = load_turns(
            store, row.pk, superseded=superseded, with_output=True, offset=offset, limit=_SCANNED_AT_ONCE
        )
        for turn in turns:
            found = Found(turn, edits.get(turn.number, []))
            if any(wanted in piece.casefold() for piece in _texts(found)):
                yield found
        if len(turns) < _SCANNED_AT_ONCE:
            return


def _texts(found: Found) -> Iterator[str]:
    yield from (found.turn.text, found.turn.output or "", *found.turn.paths)
    for edit in found.edits:
        yield from (edit.path, hunks_of(edit.patch or ""))

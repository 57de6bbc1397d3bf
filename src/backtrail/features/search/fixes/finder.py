"""From a pasted error to the places where it occurred before, each with what was done about it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from backtrail.base.text.prose import clip, excerpt
from backtrail.base.text.terms import STOP_WORDS
from backtrail.core.sessions.describe import short_id
from backtrail.core.sessions.filters import NO_FILTERS, Filters
from backtrail.core.sessions.lookup import check_page
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.search import indexing
from backtrail.features.search.fixes.commands import only_shows_files
from backtrail.features.search.fixes.sequel import MOST_TURNS, Sequel, follow
from backtrail.features.search.fixes.shapes import Fix, Fixes, has_remedy
from backtrail.features.search.fixes.signature import Sighting, Signature
from backtrail.features.search.output import block_outputs
from backtrail.features.search.query import Query
from backtrail.features.search.scope import SearchScope
from backtrail.model import Edit, Turn
from backtrail.store import search_reads as reads
from backtrail.store import turns
from backtrail.store.search_schema import OWNER_SHIFT, Lane, lane_of, reading
from backtrail.store.sessions import SessionRow, sessions_by_pk
from backtrail.store.work import load_edits

MAX_ERROR_CHARACTERS = 200_000
DEFAULT_FIXES = 3
# Reading stops after this many occurrences, or this many sessions that have the error's words.
_ENOUGH_OCCURRENCES = 30
_MOST_SESSIONS = 200
_ERROR_CHARACTERS = 300
_EXPLANATION_CHARACTERS = 300


class _Occurrence(NamedTuple):
    session: SessionRow
    turn: Turn
    sighting: Sighting
    sequel: Sequel


def find_fixes(
    workspace: Workspace, error: str, filters: Filters = NO_FILTERS, *, limit: int = DEFAULT_FIXES
) -> Fixes:
    """The closest occurrences come first; among equals the confirmed ones, and then the newest."""
    check_page(limit, 0)
    if len(error) > MAX_ERROR_CHARACTERS:
        raise InputError(
            f"The error has over {MAX_ERROR_CHARACTERS} characters. Give its last lines, as with `tail -50`."
        )
    if not error.strip():
        raise InputError("The error is empty. Paste it, or pipe it in: `make 2>&1 | backtrail fixes -`.")
    signature = Signature(workspace.clean.path(error))
    if not signature.lines:
        return Fixes(notices=["That says too little to tell one error from another. Give the whole message."])
    found = Fixes(complete=indexing.make_current(workspace) and workspace.complete)
    with reading(workspace.store) as has_index:
        if has_index:
            occurrences = _occurrences(SearchScope(workspace, Query(), filters), signature, found.notices)
            found.total = len(occurrences)
            found.fixes = [_describe(workspace, each) for each in _best_first(occurrences)[:limit]]
    return found


def _best_first(occurrences: list[_Occurrence]) -> list[_Occurrence]:
    """Among equals each session has its say before any has a second, since it may know another remedy."""
    ordered = sorted(occurrences, key=lambda each: (_merit(each), each.sighting.likeness, _time(each)))
    best_of_session = {each.session.pk: each for each in ordered}
    ordered.sort(key=lambda each: (_merit(each), each is best_of_session[each.session.pk]))
    return ordered[::-1]


def _merit(each: _Occurrence) -> tuple[bool, bool, bool]:
    is_same, is_confirmed = each.sighting.likeness == 1, each.sequel.passed_turn is not None
    return has_remedy(each.turn.text, each.sequel.steps), is_same, is_confirmed


def _time(each: _Occurrence) -> float:
    return each.turn.at.timestamp() if each.turn.at else 0


def _occurrences(scope: SearchScope, signature: Signature, notices: list[str]) -> list[_Occurrence]:
    blocks: dict[int, set[int]] = defaultdict(set)
    chunks: dict[int, set[int]] = defaultdict(set)
    for line in signature.lines:
        expression = " AND ".join(map(reads.quoted, sorted(line.words - STOP_WORDS)))
        for block in scope.blocks(expression):
            blocks[scope.block_owners[block]].add(block)
        for chunk in scope.chunks(expression):
            if lane_of(chunk) == Lane.PROSE:
                chunks[chunk >> OWNER_SHIFT].add(chunk)
    found: list[_Occurrence] = []
    for place, row in enumerate(sessions_by_pk(scope.store, list(blocks.keys() | chunks.keys()))):
        if len(found) >= _ENOUGH_OCCURRENCES or place == _MOST_SESSIONS:
            notices.append("Older sessions were not read. Narrow the search with a project or a date.")
            break
        texts = {number: text for b in blocks[row.pk] for number, text in block_outputs(scope, b).items()}
        numbers = {number for number, text in texts.items() if signature.find(text)}
        for stored in scope.period.load_chunks(chunks[row.pk]).values():
            numbers.update(mark.turn for mark in stored.marks if mark.label == "prompt")
        found += _in_session(scope, row, sorted(numbers), signature)
    return found


def _in_session(
    scope: SearchScope, row: SessionRow, numbers: list[int], signature: Signature
) -> Iterator[_Occurrence]:
    edits: dict[int, list[Edit]] | None = None
    told_up_to = 0
    for number in numbers:
        if number <= told_up_to:
            continue
        start = turns.offset_of(scope.store, row.pk, number)
        here = turns.load_turns(scope.store, row.pk, with_output=True, offset=start, limit=1)
        # A rewound turn is not among those loaded.
        if not here or here[0].number != number:
            continue
        if sighting := signature.find(_reported(here[0])):
            edits = _edits_by_turn(scope, row) if edits is None else edits
            later = turns.load_turns(
                scope.store, row.pk, with_output=True, offset=start + 1, limit=MOST_TURNS
            )
            sequel = follow(here[0], sighting.line, later, edits, signature)
            told_up_to = sequel.last_turn
            yield _Occurrence(row, here[0], sighting, sequel)


def _reported(turn: Turn) -> str:
    """The text in which a turn may report an error, as opposed to quoting one."""
    if turn.role == "user":
        return turn.text
    has_run = turn.status == "failed" or (turn.kind == "shell" and not only_shows_files(turn.text))
    return (turn.output or "") if has_run and not turn.refused else ""


def _edits_by_turn(scope: SearchScope, row: SessionRow) -> dict[int, list[Edit]]:
    edits = defaultdict(list)
    for edit in load_edits(scope.store, [row.pk]):
        edits[edit.turn].append(edit)
    return edits


def _describe(workspace: Workspace, occurrence: _Occurrence) -> Fix:
    row, turn, sighting, sequel = occurrence
    return Fix(
        session_id=row.id,
        short_id=short_id(workspace, row.id),
        source=row.source,
        agent=workspace.sources.label(row.source),
        title=row.title,
        project=row.project,
        cwd=row.cwd,
        turn=turn.number,
        at=turn.at,
        error=clip(sighting.line, _ERROR_CHARACTERS),
        command=turn.text if turn.role == "tool" else None,
        explanation=excerpt(sequel.explanation, _EXPLANATION_CHARACTERS) if sequel.explanation else None,
        steps=sequel.steps,
        omitted_steps=sequel.omitted,
        confirmed=sequel.passed_turn is not None,
        passed_turn=sequel.passed_turn,
    )

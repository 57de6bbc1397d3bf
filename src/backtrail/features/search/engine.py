"""Search: from a typed query to hits, or to whole passages for a model to read."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Literal, get_args

from msgspec import Struct, field

from backtrail.base.log import log_step
from backtrail.core.sessions.filters import NO_FILTERS, Filters, Kind, Within
from backtrail.core.sessions.lookup import check_page
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.search import indexing
from backtrail.features.search.embedding.base import EmbeddingUnavailable
from backtrail.features.search.hits import passages_of
from backtrail.features.search.keywords import KeywordScorer
from backtrail.features.search.matching import Matcher, Term
from backtrail.features.search.phrases import apply_exclusions, apply_phrases
from backtrail.features.search.query import MAX_QUERY_CHARACTERS, Query, parse_query
from backtrail.features.search.ranking import Ranked, Similar, date_fit, is_pinned, rank
from backtrail.features.search.results import Mode, NoteMatch, Passage, Passages, Results
from backtrail.features.search.scope import SearchScope
from backtrail.store.search_schema import NOTES, reading


class _Found(Struct, kw_only=True):
    scope: SearchScope
    notices: list[str]
    complete: bool
    ranked: list[Ranked] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    mode: Literal["keyword", "hybrid"] = "keyword"

    def passages(self, ranked: Ranked) -> Iterator[Passage]:
        return passages_of(self.scope, ranked, self.terms)


def search(
    workspace: Workspace,
    query: str,
    filters: Filters = NO_FILTERS,
    *,
    limit: int = 10,
    offset: int = 0,
    mode: Mode = "auto",
) -> Results:
    """The sessions and notes that best match, one hit for each."""
    check_page(limit, offset)
    with _find(workspace, query, filters, mode, indexing.make_current(workspace)) as found:
        hits = [next(found.passages(ranked)).hit for ranked in found.ranked[offset : offset + limit]]
    return Results(
        hits=hits, total=len(found.ranked), mode=found.mode, notices=found.notices, complete=found.complete
    )


def passages(
    workspace: Workspace,
    query: str,
    filters: Filters = NO_FILTERS,
    *,
    limit: int = 8,
    per_session: int = 2,
    mode: Mode = "auto",
) -> Passages:
    """The best `limit` passages in the order of `search`, at most `per_session` from a session or note."""
    with _find(workspace, query, filters, mode, indexing.make_current(workspace)) as found:
        every = (each for ranked in found.ranked for each in islice(found.passages(ranked), per_session))
        best = list(islice(every, limit))
    return Passages(passages=best, mode=found.mode, notices=found.notices, complete=found.complete)


def note_matches(
    workspace: Workspace, query: str, *, tags: Sequence[str] = (), mode: Mode = "auto"
) -> dict[int, NoteMatch]:
    """Every note that matches by word or by meaning, by its number in the store."""
    indexing.catch_up_notes(workspace)
    with _find(workspace, query, Filters(kind="note", tags=tuple(tags)), mode, is_current=True) as found:
        return {
            each.row.pk - NOTES: NoteMatch(
                score=each.score,
                keyword=max((match.coverage for match in each.matches), default=0),
                cosine=each.similar.cosine if each.similar else None,
                passage=next(found.passages(each)).text,
            )
            for each in found.ranked
        }


@contextmanager
def _find(
    workspace: Workspace, typed: str, filters: Filters, mode: Mode, is_current: bool
) -> Iterator[_Found]:
    """Rank inside one view of the store, which stays open while the caller reads the hits' text."""
    _check_choice("mode", mode, get_args(Mode))
    _check_choice("kind", filters.kind, get_args(Kind))
    _check_choice("within", filters.within, get_args(Within))
    started = time.monotonic()
    # Cleaned as a path is: a commit hash or an id looks random, and is a fair thing to search for.
    query = parse_query(workspace.clean.path(typed[: 2 * MAX_QUERY_CHARACTERS]), workspace.sources.usable)
    with reading(workspace.store) as has_index:
        scope = SearchScope(workspace, query, filters)
        found = _Found(scope=scope, notices=query.notices, complete=is_current and workspace.complete)
        if has_index:
            _rank(found, query, mode)
        yield found
    log_step("searched", started)


def _check_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{name} cannot be {value!r}. Use one of: {', '.join(choices)}.")


def _rank(found: _Found, query: Query, mode: Mode) -> None:
    scope = found.scope
    apply_exclusions(scope, query)
    phrases = apply_phrases(scope, query)
    if not scope.rows:
        return
    found.terms = Matcher(scope, query).terms(phrases)
    pinned = [owner for owner, pk in scope.credit.items() if is_pinned(scope.rows[pk])]
    candidates = KeywordScorer(scope, found.terms).score(pinned)
    has_words = any(term.text != query.hint_text for term in found.terms)
    similar = _similar(found, query) if has_words and mode != "keyword" and scope.has_prose else None
    found.ranked = rank(scope, found.terms, candidates, similar, query.hint)
    if not has_words:
        found.ranked += _listing(scope, query, found.ranked)


def _similar(found: _Found, query: Query) -> dict[int, Similar] | None:
    from backtrail.features.search.semantic import find_similar

    try:
        similar = find_similar(found.scope, query.meaning)
    except EmbeddingUnavailable as error:
        found.notices.append(found.scope.workspace.clean.path(f"Searched by keywords alone. {error}"))
        return None
    found.mode = "hybrid"
    return similar


def _listing(scope: SearchScope, query: Query, ranked: list[Ranked]) -> list[Ranked]:
    """A query of only filters or a date lists what passes them, newest first."""
    if not query.has_filters and not query.hint:
        return []
    listed = {each.row.pk for each in ranked}
    rows = [
        row
        for pk, row in scope.rows.items()
        if pk not in listed and scope.credit[pk] == pk and (not query.hint or date_fit(row, query.hint) == 1)
    ]
    rows.sort(key=lambda row: (not is_pinned(row), -(row.updated_at or 0)))
    return [Ranked(row=row, owner=row.pk, score=0, matches=[]) for row in rows]

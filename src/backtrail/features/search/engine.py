"""Search: from a typed query to hits."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, get_args

from msgspec import Struct, field

from backtrail.base.log import log_step
from backtrail.base.text import terms
from backtrail.core.sessions.filters import NO_FILTERS, Filters, Kind, Within
from backtrail.core.sessions.lookup import check_page, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.search import indexing
from backtrail.features.search.embedding.base import EmbeddingUnavailable
from backtrail.features.search.hits import Passage, best_passage
from backtrail.features.search.keywords import KeywordScorer, WordEvidence
from backtrail.features.search.matching import Matcher
from backtrail.features.search.phrases import apply_exclusions, apply_phrases
from backtrail.features.search.query import MAX_QUERY_CHARACTERS, Query, parse_query
from backtrail.features.search.ranking import Ranked, date_fit, is_pinned, rank
from backtrail.features.search.results import Mode, NoteMatch, Results
from backtrail.features.search.scope import SearchScope
from backtrail.features.search.verbatim import find_verbatim
from backtrail.store.search_schema import NOTES, reading

if TYPE_CHECKING:
    from backtrail.features.search.nearness import Nearness


class Found(Struct, kw_only=True):
    """The ranking, and what made it. `is_listing` if the query had only filters or a date."""

    scope: SearchScope
    query: Query
    complete: bool
    ranked: list[Ranked] = field(default_factory=list)
    words: WordEvidence = field(default_factory=lambda: WordEvidence(terms=[]))
    scorer: KeywordScorer | None = None
    nearness: "Nearness | None" = None
    is_listing: bool = False

    @property
    def mode(self) -> Literal["keyword", "hybrid"]:
        return "hybrid" if self.nearness else "keyword"

    def passage(self, ranked: Ranked) -> Passage:
        return best_passage(self.scope, ranked, self.words.terms)


def search(
    workspace: Workspace,
    query: str,
    filters: Filters = NO_FILTERS,
    *,
    limit: int = 10,
    offset: int = 0,
    mode: Mode = "auto",
    before: Mapping[int, int] | None = None,
) -> Results:
    """The sessions and notes that best match, one hit for each.

    `before` gives, for some sessions' pks, the turn from which on they do not count.
    """
    check_page(limit, offset)
    with find(workspace, query, filters, mode, indexing.make_current(workspace), before) as found:
        if not query.strip() and filters != NO_FILTERS:
            found.ranked = listing(found.scope, found.query, [])
        hits = [found.passage(ranked).hit for ranked in found.ranked[offset : offset + limit]]
    return Results(
        hits=hits,
        total=len(found.ranked),
        mode=found.mode,
        notices=found.query.notices,
        complete=found.complete,
    )


def note_matches(
    workspace: Workspace, query: str, *, tags: Sequence[str] = (), mode: Mode = "auto"
) -> dict[int, NoteMatch]:
    """Every note that matches by word or by meaning, by its number in the store."""
    indexing.catch_up_notes(workspace)
    with find(workspace, query, Filters(kind="note", tags=tuple(tags)), mode, is_current=True) as found:
        return {
            each.row.pk - NOTES: NoteMatch(
                score=each.score,
                keyword=max((match.coverage for match in each.matches), default=0),
                cosine=each.similar.cosine if each.similar else None,
                passage=found.passage(each).text,
            )
            for each in found.ranked
        }


@contextmanager
def find(
    workspace: Workspace,
    typed: str,
    filters: Filters,
    mode: Mode,
    is_current: bool,
    before: Mapping[int, int] | None = None,
) -> Iterator[Found]:
    """Rank inside one view of the store, which stays open while the caller reads the hits' text."""
    _check_choice("mode", mode, get_args(Mode))
    _check_choice("kind", filters.kind, get_args(Kind))
    _check_choice("within", filters.within, get_args(Within))
    started = time.monotonic()
    # Cleaned as a path is: a commit hash or an id looks random, and is a fair thing to search for.
    typed = workspace.clean.path(typed[: 2 * MAX_QUERY_CHARACTERS])
    query = parse_query(typed, workspace.sources.usable)
    with reading(workspace.store) as has_index:
        scope = SearchScope(workspace, query, filters, before)
        if has_index and query.excluded and _was_pasted(scope, query):
            query = _with_dashes_as_text(workspace, typed, query)
        found = Found(scope=scope, query=query, complete=is_current and workspace.complete)
        if has_index:
            _rank(found, query, mode)
        yield found
    log_step("searched", started)


def _was_pasted(scope: SearchScope, query: Query) -> bool:
    """Whether the query is an error or a command, such as `cannot find -lssl`, whose dashes are its own."""
    from backtrail.features.search.fixes.signature import looks_like_error

    return looks_like_error(query.written) or find_verbatim(scope, query.written, fewest_words=2) is not None


def _with_dashes_as_text(workspace: Workspace, typed: str, as_syntax: Query) -> Query:
    query = parse_query(typed, workspace.sources.usable, dashes_are_text=True)
    if word := next((each for each in as_syntax.excluded if each not in query.excluded), None):
        query.notices.append(f'-{word} was read as part of a pasted text. To exclude it, write -"{word}".')
    return query


def _check_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{name} cannot be {value!r}. Use one of: {', '.join(choices)}.")


def _rank(found: Found, query: Query, mode: Mode) -> None:
    scope = found.scope
    apply_exclusions(scope, query)
    phrases = apply_phrases(scope, query)
    if not scope.rows:
        return
    verbatim = find_verbatim(scope, query.written) if terms.words(query.text) else None
    wanted = Matcher(scope, query).terms([*phrases, verbatim] if verbatim else phrases)
    found.scorer = KeywordScorer(scope, wanted, verbatim)
    found.words = found.scorer.score(owner for owner, pk in scope.credit.items() if is_pinned(scope.rows[pk]))
    found.is_listing = all(term.text == query.hint_text for term in wanted)
    if not found.is_listing and mode != "keyword" and scope.has_prose:
        found.nearness = _nearness(scope, query)
    found.ranked = rank(scope, found.words, found.nearness, query.hint)
    if found.is_listing and (query.has_filters or query.hint):
        found.ranked += listing(scope, query, found.ranked)


def _nearness(scope: SearchScope, query: Query) -> "Nearness | None":
    from backtrail.features.search.semantic import find_nearness

    try:
        return find_nearness(scope, query.meaning)
    except EmbeddingUnavailable as error:
        query.notices.append(scope.workspace.clean.path(f"Searched by keywords alone. {error}"))
        return None


def listing(scope: SearchScope, query: Query, ranked: list[Ranked]) -> list[Ranked]:
    """A query of only filters or a date lists what passes them, newest first."""
    listed = {each.row.pk for each in ranked}
    rows = [row for pk, row in scope.rows.items() if pk not in listed and scope.credit[pk] == pk]
    if hint := query.hint:
        dated = Filters(since=hint.start, until=hint.end, everything=True)
        active = {row.pk for row in visible_sessions(scope.workspace, dated)}
        rows = [row for row in rows if row.pk in active or (row.pk > NOTES and date_fit(row, hint) == 1)]
    rows.sort(key=lambda row: (not is_pinned(row), -(row.updated_at or 0)))
    return [Ranked(row=row, owner=row.pk, score=0, matches=[]) for row in rows]

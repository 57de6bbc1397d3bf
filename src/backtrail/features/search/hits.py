"""Ranked evidence as hits and passages that explain themselves."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from backtrail.base.clock import to_datetime
from backtrail.base.paths import project_name
from backtrail.base.text.chunks import Mark
from backtrail.base.text.prose import clip
from backtrail.core.sessions.describe import short_id
from backtrail.features.search.keywords import Match
from backtrail.features.search.matching import Term
from backtrail.features.search.output import best_excerpt
from backtrail.features.search.ranking import Ranked, is_pinned
from backtrail.features.search.results import Hit
from backtrail.features.search.scope import Row, SearchScope
from backtrail.features.search.snippets import SNIPPET_CHARACTERS, Snippet, best_snippet
from backtrail.store import search_reads as reads
from backtrail.store.search_schema import Lane, lane_of
from backtrail.store.sessions import SessionRow, sessions_by_pk


class Passage(NamedTuple):
    """A hit, and the whole text that its snippet is from."""

    hit: Hit
    text: str


def best_passage(scope: SearchScope, ranked: Ranked, wanted: Sequence[Term]) -> Passage:
    """There is always one, if only the opening prompt."""
    matches = list(ranked.matches)
    if ranked.similar and all(match.chunk != ranked.similar.chunk for match in matches):
        matches.insert(1, Match(chunk=ranked.similar.chunk))
    # The title and project are shown anyway, so other text that matches explains more.
    matches.sort(
        key=lambda match: match.chunk is not None and lane_of(match.chunk) in (Lane.TITLE, Lane.PLACE)
    )
    for match in matches:
        if found := text_of(scope, match, wanted):
            text, marks = found
            snippet = best_snippet(text, marks, wanted)
            if snippet.worth or not ranked.has_words or match is matches[-1]:
                return Passage(make_hit(scope, ranked, snippet), text)
    row = ranked.row
    text = (row.opening if isinstance(row, SessionRow) else None) or row.title
    snippet = Snippet(clip(text, SNIPPET_CHARACTERS), [], Mark(0, 0, "filter"), 0)
    return Passage(make_hit(scope, ranked, snippet), text)


def text_of(scope: SearchScope, match: Match, wanted: Sequence[Term]) -> tuple[str, list[Mark]] | None:
    if match.chunk is not None:
        stored = scope.period.load_chunks([match.chunk])[match.chunk]
        return stored.text, stored.marks
    excerpt = match.excerpt or best_excerpt(scope, match.block or 0, wanted)
    return (excerpt[1], [Mark(0, excerpt[0], "output")]) if excerpt else None


def make_hit(scope: SearchScope, ranked: Ranked, snippet: Snippet) -> Hit:
    row = ranked.row
    hit = _identify(scope, row)
    hit.updated_at, hit.pinned, hit.project_path = (
        to_datetime(row.updated_at),
        is_pinned(row),
        row.project_path,
    )
    hit.project = project_name(row.project_path) if row.project_path else None
    hit.score, hit.semantic_only = round(min(ranked.score, 1), 4), not ranked.has_words
    hit.semantic_score = round(ranked.similar.cosine, 4) if ranked.similar else None
    hit.snippet, hit.highlights = snippet.text, snippet.highlights
    hit.matched_in, hit.turn = snippet.mark.label, snippet.mark.turn or None
    if ranked.owner != row.pk:
        subagent = sessions_by_pk(scope.store, [ranked.owner])[0]
        hit.subagent_id, hit.subagent_turn = subagent.id, hit.turn
        hit.turn = reads.turn_before(scope.store, row.pk, subagent.created_at)
    return hit


def _identify(scope: SearchScope, row: Row) -> Hit:
    if not isinstance(row, SessionRow):
        name = os.path.splitext(os.path.basename(row.path))[0]
        return Hit(kind="note", id=row.path, short_id=name, title=row.title, tags=row.tags)
    return Hit(
        kind="session",
        id=row.id,
        short_id=short_id(scope.workspace, row.id),
        title=row.title,
        native_title=row.user_title or row.agent_title,
        source=row.source,
        agent=scope.workspace.sources.label(row.source),
        host=row.host,
        owner=row.shared_by,
        archived=bool(row.archived),
    )

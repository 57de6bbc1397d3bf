"""One order from all the evidence: words, meaning, labels, dates and pins."""

import heapq
import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from backtrail.base.clock import DAY
from backtrail.base.text import terms
from backtrail.features.search.dates import DateHint
from backtrail.features.search.keywords import Candidate, Match, WordEvidence
from backtrail.features.search.matching import Term, worth_in
from backtrail.features.search.scope import Row, SearchScope
from backtrail.store.sessions import SessionRow

if TYPE_CHECKING:
    from backtrail.features.search.nearness import Nearness

_BEST_CHUNK = 0.75
_WHOLE = 0.4
_COVERAGE = 0.5
_MEANING = 1.6
_DOUBT = 45
_VERBATIM = 2.5
_DATE = 0.8
_TITLE = 0.2
_PLACE = 0.1
_KEY_WORDS = 0.05
_RECENCY = 0.05
_RECENCY_HALF_LIFE = 30 * DAY
# People also speak of a day in the week after it.
_DATE_AFTERMATH = 7 * DAY
# A pin lifts a hit that scores at least this share of the best one.
_RELEVANT_SHARE = 0.5
_LEADERS = 5


class Similar(Struct, gc=False):
    """An owner's chunk that is nearest in meaning. `is_convincing` if that alone makes it a hit.

    `meaning` is how near the owner is as a whole.
    """

    chunk: int
    cosine: float
    meaning: float
    is_convincing: bool


class Ranked(Struct, kw_only=True, gc=False):
    """`owner` is whose text matched: `row` itself or one of its subagents. `matches` are best first."""

    row: Row
    owner: int
    score: float
    matches: list[Match]
    similar: Similar | None = None
    has_words: bool = True


def is_pinned(row: Row) -> bool:
    return isinstance(row, SessionRow) and row.pinned_at is not None


def rank(
    scope: SearchScope, words: WordEvidence, nearness: "Nearness | None", hint: DateHint | None
) -> list[Ranked]:
    """`nearness` is None in keyword mode."""
    ranked = _by_words(scope, words.terms, words.candidates)
    most = _BEST_CHUNK + _WHOLE + _COVERAGE + _TITLE + _PLACE + _KEY_WORDS + _RECENCY
    trust = 1.0
    if nearness:
        trust = trust_in_words(words)
        ranked += _add_meaning(scope, ranked, nearness, trust)
        most += _MEANING
    most += _DATE * bool(hint) + _VERBATIM * bool(words.verbatim_owners)
    for each in ranked:
        each.score += trust * _RECENCY * recency(each.row.updated_at)
        each.score += _VERBATIM * (each.owner in words.verbatim_owners)
        each.score = max(0, each.score + (_DATE * date_fit(each.row, hint) if hint else 0)) / most
    best: dict[int, Ranked] = {}
    for each in ranked:
        if each.row.pk not in best or each.score > best[each.row.pk].score:
            best[each.row.pk] = each
    relevant = _RELEVANT_SHARE * max((each.score for each in ranked), default=0)
    return sorted(
        best.values(),
        key=lambda each: (
            not (each.score >= relevant and is_pinned(each.row)),
            -each.score,
            -(each.row.updated_at or 0),
        ),
    )


def trust_in_words(words: WordEvidence) -> float:
    """Near 1 if some text has most of the query. If the best has one stray word, meaning must decide."""
    return _MEANING / (_MEANING + _DOUBT * (1 - words.held) ** 4)


def recency(at: float | None) -> float:
    return float(0.5 ** (max(0, time.time() - (at or 0)) / _RECENCY_HALF_LIFE))


def date_fit(row: Row, hint: DateHint) -> float:
    """1 if it was active in the period, and less for each day of the week after."""
    last = row.updated_at or 0
    first = (row.created_at if isinstance(row, SessionRow) else None) or last
    if last < hint.start or first >= hint.end + _DATE_AFTERMATH:
        return 0
    return 1 if first < hint.end else 0.8 - 0.4 * (first - hint.end) / _DATE_AFTERMATH


def _by_words(scope: SearchScope, wanted: Sequence[Term], candidates: dict[int, Candidate]) -> list[Ranked]:
    close = [match for each in candidates.values() if each.is_close for match in each.matches]
    best_strength = max((match.strength for match in close), default=0) or 1
    best_whole = max((each.whole for each in candidates.values()), default=0) or 1
    ranked = []
    for owner, candidate in candidates.items():
        row, matches = scope.rows[scope.credit[owner]], candidate.matches
        score = _WHOLE * candidate.whole / best_whole + _KEY_WORDS * candidate.key_words
        if candidate.is_close:
            score += _BEST_CHUNK * max(match.strength for match in matches) / best_strength
            score += _COVERAGE * max(match.coverage for match in matches) + _label_bonus(row, wanted)
            matches.sort(key=lambda match: -match.coverage - _BEST_CHUNK * match.strength / best_strength)
        else:
            # Its text was not read, so its coverage also stands in, at a discount, for its strength.
            score += (_COVERAGE + _BEST_CHUNK / 2) * matches[0].coverage
        ranked.append(Ranked(row=row, owner=owner, score=score, matches=matches))
    return ranked


def _label_bonus(row: Row, wanted: Sequence[Term]) -> float:
    place = f"{row.project or ''} {row.branch or ''}" if isinstance(row, SessionRow) else " ".join(row.tags)
    return _TITLE * _share(row.title, wanted) + _PLACE * _share(place, wanted)


def _share(label: str, wanted: Sequence[Term]) -> float:
    return worth_in(terms.all_stems(label), wanted) / sum(term.value for term in wanted if term.forms)


def _add_meaning(
    scope: SearchScope, ranked: list[Ranked], nearness: "Nearness", trust: float
) -> list[Ranked]:
    """Add each one's meaning to its score, and return the hits that meaning alone finds."""
    similar = nearness.by_owner()
    ranked.sort(key=lambda each: -each.score)
    # Scoring a session that has no vector yet as unrelated would bury it until it gets one.
    known = [similar[each.owner].meaning for each in ranked if each.owner in similar][:_LEADERS]
    known = known or sorted(each.meaning for each in similar.values())[-_LEADERS:]
    stand_in = sum(known) / len(known) if known else 0
    for each in ranked:
        each.similar = similar.get(each.owner)
        meaning = each.similar.meaning if each.similar else stand_in
        each.score = trust * each.score + _MEANING * max(0, meaning)
    leaders = heapq.nlargest(_LEADERS, (each.score for each in ranked))
    # What would be among the leaders without sharing a word is no worse a guess than they are.
    rival = leaders[-1] if len(leaders) == _LEADERS and not nearness.is_noise else math.inf
    by_words = {each.owner for each in ranked}
    return [
        Ranked(
            row=scope.rows[scope.credit[owner]],
            owner=owner,
            score=_MEANING * near.meaning,
            matches=[Match(chunk=near.chunk)],
            similar=near,
            has_words=False,
        )
        for owner, near in similar.items()
        if owner not in by_words and (near.is_convincing or _MEANING * near.meaning > rival)
    ]

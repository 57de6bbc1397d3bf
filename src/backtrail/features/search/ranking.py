"""One order from all the evidence: words, meaning, labels, dates and pins."""

import time
from collections.abc import Sequence

from msgspec import Struct

from backtrail.base.clock import DAY
from backtrail.base.text import terms
from backtrail.features.search.dates import DateHint
from backtrail.features.search.keywords import Candidate, Match
from backtrail.features.search.matching import Term, worth_in
from backtrail.features.search.scope import Row, SearchScope
from backtrail.store.sessions import SessionRow

_BEST_CHUNK = 0.75
_WHOLE = 0.25
_COVERAGE = 0.5
_MEANING = 2.0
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
_STAND_INS = 5


class Similar(Struct, gc=False):
    """An owner's chunk that is nearest in meaning. `is_convincing` if that alone makes it a hit."""

    chunk: int
    cosine: float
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
    scope: SearchScope,
    wanted: Sequence[Term],
    candidates: dict[int, Candidate],
    similar: dict[int, Similar] | None,
    hint: DateHint | None,
) -> list[Ranked]:
    """`similar` is None in keyword mode."""
    ranked = _by_words(scope, wanted, candidates)
    most = _BEST_CHUNK + _WHOLE + _COVERAGE + _TITLE + _PLACE + _KEY_WORDS + _RECENCY + (_DATE if hint else 0)
    if similar is not None:
        ranked += _add_meaning(scope, ranked, similar)
        most += _MEANING
    now = time.time()
    best: dict[int, Ranked] = {}
    for each in ranked:
        recency = 0.5 ** (max(0, now - (each.row.updated_at or 0)) / _RECENCY_HALF_LIFE)
        each.score = (
            each.score + _RECENCY * recency + (_DATE * date_fit(each.row, hint) if hint else 0)
        ) / most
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
    return worth_in(terms.all_stems(label), wanted) / sum(term.value for term in wanted)


def _add_meaning(scope: SearchScope, ranked: list[Ranked], similar: dict[int, Similar]) -> list[Ranked]:
    """Add each cosine to its score, and return the hits that meaning alone finds."""
    ranked.sort(key=lambda each: -each.score)
    # Scoring a session that has no vector yet as unrelated would bury it until it gets one.
    known = [similar[each.owner].cosine for each in ranked if each.owner in similar][:_STAND_INS]
    known = known or sorted(each.cosine for each in similar.values())[-_STAND_INS:]
    stand_in = sum(known) / len(known) if known else 0
    for each in ranked:
        each.similar = similar.get(each.owner)
        each.score += _MEANING * max(0, each.similar.cosine if each.similar else stand_in)
    by_words = {each.owner for each in ranked}
    return [
        Ranked(
            row=scope.rows[scope.credit[owner]],
            owner=owner,
            score=_MEANING * near.cosine,
            matches=[Match(chunk=near.chunk)],
            similar=near,
            has_words=False,
        )
        for owner, near in similar.items()
        if near.is_convincing and owner not in by_words
    ]

"""Ranking the passages that bear on a question, whichever sessions they are in."""

from collections import Counter

from msgspec import structs

from backtrail.features.search.engine import Found
from backtrail.features.search.keywords import Match
from backtrail.features.search.ranking import Ranked, recency, trust_in_words
from backtrail.store.search_conversation import turn_facts
from backtrail.store.search_schema import OWNER_SHIFT, Lane, lane_of

_BY_WORDS = 200
_BY_MEANING = 60
_SESSIONS = 12

_STRENGTH = 1.0
_COVERAGE = 0.5
_MEANING = 1.5
_SESSION = 1.0
_DATE = 0.8
# Of two passages that match about equally, the later one knows how things stand now.
_RECENCY = 0.1
_LATER_IN_SESSION = 0.15
_EACH_FURTHER = 0.97
# What was run and written says less about why than what was said.
_UNSPOKEN = 0.7
# A passage that scores less than this share of the best one only distracts a model.
_RELEVANT_SHARE = 0.4


def rank_evidence(found: Found) -> list[Ranked]:
    """The best first. Each is its session or note, narrowed to the one match."""
    scope, sessions = found.scope, {each.row.pk: each for each in found.ranked}
    matches = [(o, match) for o, match in _candidates(found) if scope.credit[o] in sessions]
    best_strength = max((match.strength for _, match in matches), default=0) or 1
    best_session = max((each.score for each in found.ranked), default=0) or 1
    trust = trust_in_words(found.words) if found.nearness else 1
    lateness = _lateness(matches)
    scored = []
    for owner, match in matches:
        session = sessions[scope.credit[owner]]
        score = trust * (_STRENGTH * match.strength / best_strength + _COVERAGE * match.coverage)
        score += _MEANING * _cosine(found, match, session) + _SESSION * session.score / best_session
        score += _RECENCY * recency(session.row.updated_at) + _DATE * _is_in_hinted_period(found, match)
        score += _LATER_IN_SESSION * lateness.get(match.chunk or 0, 0)
        if match.chunk is None or lane_of(match.chunk) > Lane.ABOUT:
            score *= _UNSPOKEN
        narrowed = structs.replace(session, owner=owner, matches=[match], has_words=match.coverage > 0)
        scored.append((score, narrowed))
    least = _RELEVANT_SHARE * max((score for score, _ in scored), default=0)
    return _spread([each for each in scored if each[0] >= least])


def _spread(scored: list[tuple[float, Ranked]]) -> list[Ranked]:
    """Each further passage of a session counts less, so that a long one leaves room for a later one."""
    taken: Counter[int] = Counter()
    spread = []
    for score, each in sorted(scored, key=lambda each: (-each[0], -(each[1].row.updated_at or 0))):
        spread.append((score * _EACH_FURTHER ** taken[each.row.pk], each))
        taken[each.row.pk] += 1
    return [each for _, each in sorted(spread, key=lambda each: -each[0])]


def _candidates(found: Found) -> list[tuple[int, Match]]:
    """Owners and their matches: the best chunks by words and by meaning, and what led sessions to the top."""
    scorer, nearness, leaders = found.scorer, found.nearness, found.ranked[:_SESSIONS]
    if not scorer:
        return []
    chunks = scorer.leading_chunks(_BY_WORDS) + (nearness.nearest_chunks(_BY_MEANING) if nearness else [])
    led = {match.chunk for each in leaders for match in each.matches if match.chunk is not None}
    matches = []
    for chunk, stored in found.scope.period.load_chunks({*chunks, *led}).items():
        owner, match = chunk >> OWNER_SHIFT, scorer.read_chunk(chunk, stored.text)
        is_near = nearness and nearness.is_convincing(owner, nearness.cosine(chunk) or 0)
        if match.coverage or is_near or chunk in led:
            matches.append((owner, match))
    return matches + [(each.owner, match) for each in leaders for match in each.matches if match.excerpt]


def _lateness(matches: list[tuple[int, Match]]) -> dict[int, float]:
    """From 0 for a session's first matching chunk of conversation to 1 for its last."""
    chunks = sorted(m.chunk for _, m in matches if m.chunk is not None and lane_of(m.chunk) == Lane.PROSE)
    totals = Counter(chunk >> OWNER_SHIFT for chunk in chunks)
    seen: Counter[int] = Counter()
    lateness = {}
    for chunk in chunks:
        seen[owner := chunk >> OWNER_SHIFT] += 1
        lateness[chunk] = seen[owner] / totals[owner]
    return lateness


def _cosine(found: Found, match: Match, session: Ranked) -> float:
    """Text that has no vector is taken to be as near as its session is."""
    own = found.nearness.cosine(match.chunk) if found.nearness and match.chunk is not None else None
    return own if own is not None else session.similar.meaning if session.similar else 0


def _is_in_hinted_period(found: Found, match: Match) -> bool:
    if not (hint := found.query.hint) or match.chunk is None:
        return False
    marks = found.scope.period.load_chunks([match.chunk])[match.chunk].marks
    spoken = turn_facts(found.scope.store, match.chunk >> OWNER_SHIFT, (mark.turn for mark in marks))
    return any(hint.start <= (turn.at or 0) < hint.end for turn in spoken.values())

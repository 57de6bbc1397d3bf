"""The passages that a question is answered from."""

import re
import time
from collections.abc import Iterator
from itertools import groupby

from msgspec import structs

from backtrail.base.clock import DAY
from backtrail.base.config import MAX_DAYS
from backtrail.base.text.chunks import CHUNK_CHARACTERS
from backtrail.base.text.prose import clip
from backtrail.base.text.terms import STOP_WORDS, words
from backtrail.core.llm.prompts import both_ends
from backtrail.core.sessions.filters import Filters
from backtrail.core.workspace import Workspace
from backtrail.features.search.engine import passages
from backtrail.features.search.results import Hit, Mode, Passage, Passages
from backtrail.features.search.snippets import SNIPPET_CHARACTERS
from backtrail.model import Role
from backtrail.store import turns
from backtrail.store.sessions import session_by_id

MOST_PASSAGES = 8
PER_SESSION = 2
_CANDIDATES = 24
# A session that scores less than this share of the best one only distracts a model.
_RELEVANT_SHARE = 0.4
# Of two sessions that match about equally, the later one knows how things stand now.
_RECENCY = 0.1
_RECENCY_HALF_LIFE = 30 * DAY
_SESSIONS_WITH_AN_ENDING = 3
_LABELS = ("title", "project", "branch", "filter")

# Words that frame a question. A session that shares only these with it is no evidence.
_FRAMING_WORDS = """
    busy conclude concluded decide decided decision decisions discuss discussed done ended ever going happen
    happened know lately leave left off please recently regarding remember remind said say talk talked tell
    up work worked working
"""
_FRAMING = frozenset(_FRAMING_WORDS.split())
_QUERY_PART = re.compile(r'\S*["“][^"”]*["”]|\S+')


def retrieve(workspace: Workspace, question: str, filters: Filters, mode: Mode) -> Passages:
    found = passages(
        workspace, _query(question), filters, limit=_CANDIDATES, per_session=PER_SESSION, mode=mode
    )
    groups = [list(group) for _, group in groupby(found.passages, lambda passage: passage.hit.full_id)]
    least = _RELEVANT_SHARE * max((group[0].hit.score for group in groups), default=0)
    ranked = sorted((g for g in groups if g[0].hit.score >= least), key=lambda group: -_weight(group[0].hit))
    chosen = [each for place, group in enumerate(ranked) for each in _filled(workspace, group, place)]
    return structs.replace(found, passages=chosen[:MOST_PASSAGES])


def _query(question: str) -> str:
    """Its subject. Without one, as in "what was I doing?", a bare filter lists the newest sessions."""
    kept = [part for part in _QUERY_PART.findall(question) if part.lower().rstrip("?!.,") not in _FRAMING]
    query = " ".join(part.rstrip("?!,？") for part in kept)
    has_subject = any(word not in STOP_WORDS for word in words(query.lower()))
    return query if has_subject or not words(question) else f"since:{MAX_DAYS}d"


def _weight(hit: Hit) -> float:
    age = max(0, time.time() - hit.updated_at.timestamp()) if hit.updated_at else float("inf")
    return float(hit.score * (1 + _RECENCY * 0.5 ** (age / _RECENCY_HALF_LIFE)))


def _filled(workspace: Workspace, group: list[Passage], place: int) -> list[Passage]:
    """A matching title says nothing of what happened. Where there is room, the session's ending does."""
    hit = group[0].hit
    telling = [passage for passage in group if passage.hit.matched_in not in _LABELS]
    if hit.kind == "session" and (not telling or place < _SESSIONS_WITH_AN_ENDING):
        covered = {turn for passage in telling if not passage.hit.subagent_id for turn in passage.turns}
        ending = [passage for passage in _ending(workspace, hit) if passage.hit.turn not in covered]
        telling += ending[-1:] if telling else ending
    return (telling or group[:1])[:PER_SESSION]


def _ending(workspace: Workspace, hit: Hit) -> Iterator[Passage]:
    row = session_by_id(workspace.store, hit.source or "", hit.id)
    labels: dict[Role, str] = {"user": "last prompt", "assistant": "last reply"}
    for role, label in labels.items():
        for turn in turns.last_turns(workspace.store, row.pk, role) if row else ():
            located = structs.replace(
                hit,
                turn=turn.number,
                matched_in=label,
                snippet=clip(turn.text, SNIPPET_CHARACTERS),
                highlights=[],
                subagent_id=None,
                subagent_turn=None,
            )
            yield Passage(hit=located, text=both_ends(turn.text, CHUNK_CHARACTERS), turns=[turn.number])

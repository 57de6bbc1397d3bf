"""Finding notes: the shared engine's matches, in the order and shape that Agent-note's clients expect."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import Struct

from backtrail.base.text.terms import STOP_WORDS, stems
from backtrail.core.notes.browse import CUT_TO, WHOLE_UP_TO
from backtrail.core.notes.folder import notes_root
from backtrail.core.notes.reading import load_notes, local_date
from backtrail.core.notes.tags import distinct_tags, has_all, matching_tags
from backtrail.core.workspace import Workspace
from backtrail.errors import StoreError
from backtrail.features.memory.note_saving import EMBED_SECONDS
from backtrail.features.search.engine import note_matches
from backtrail.features.search.results import NoteMatch
from backtrail.features.search.vectors import embed_notes
from backtrail.store.notes import NoteRow, all_notes

_TAG_BONUS = 0.12
_MOST_TAG_BONUSES = 2
_WEAKEST_COSINE = 0.2
_CLOSE_SCORES = 0.05
# For words that are only part of a longer one, such as "sql" in "PostgreSQL": the engine has no score.
_SUBSTRING_SCORE = 0.2
_LEAD_IN = 100
_MOST_WORDS = 48
_NO_MATCH = NoteMatch(score=0, keyword=0, cosine=None, passage="")


class NoteHit(Struct, kw_only=True, omit_defaults=True):
    """`match` joins those of "semantic", "keyword" and "tag" that apply, with `+`."""

    path: str
    date: str
    title: str
    tags: list[str]
    summary: str | None = None
    score: float
    semantic_score: float
    match: str
    matched_tags: list[str]
    text: str
    truncated: bool


class _Candidate(NamedTuple):
    hit: NoteHit
    created_at: float


def search_notes(
    workspace: Workspace, query: str, *, limit: int = 10, tags: Collection[str] = ()
) -> list[NoteHit]:
    """The best first, but the newest first among close scores. The text is scrubbed."""
    notes_root(workspace.paths.home)  # a bad ~/.notesrc is an error here, not only a warning
    if not query.strip() or limit < 1:
        return []
    words = query.casefold().split()[:_MOST_WORDS]
    candidates = [
        _Candidate(hit, note.created_at)
        for note, match in _notes_with_matches(workspace, query, tags)
        if has_all(note.tags, tags) and (hit := _judge(note, words, match))
    ]
    return _within_limit(_newest_first_among_close(candidates), limit)


def _notes_with_matches(
    workspace: Workspace, query: str, tags: Collection[str]
) -> list[tuple[NoteRow, NoteMatch]]:
    try:
        embed_notes(workspace, budget=EMBED_SECONDS)
        matches = note_matches(workspace, query, tags=distinct_tags(tags))
        return [(row, matches.get(row.pk, _NO_MATCH)) for row in all_notes(workspace.store)]
    except StoreError as error:
        # In an agent's sandbox the store is read-only, but the files can still be read.
        workspace.warn(f"{error} The note files were searched for the exact words instead.")
        return [
            (
                NoteRow(0, note.path, note.title, note.tags, None, note.created_at, note.body, note.summary),
                _NO_MATCH,
            )
            for note in load_notes(workspace)
        ]


def _judge(row: NoteRow, words: list[str], found: NoteMatch) -> NoteHit | None:
    searched = "\n".join((row.title, *row.tags, row.summary or "", row.text)).casefold()
    has_every_word = all(word in searched for word in words)
    matched_tags = matching_tags(row.tags, " ".join(words))
    is_near = (found.cosine or 0) >= _WEAKEST_COSINE
    # Among few notes most words are unknown and get respelt: "baking" finds "braking". Meaning has a veto.
    has_some_word = found.keyword > 0 and (found.cosine is None or is_near or _shares_a_word(words, searched))
    kinds = {
        "semantic": is_near,
        "keyword": has_every_word or has_some_word,
        "tag": bool(matched_tags),
    }
    if not any(kinds.values()):
        return None
    score = max(found.score, _SUBSTRING_SCORE if has_every_word else 0)
    is_long = len(row.text) > WHOLE_UP_TO
    return NoteHit(
        path=row.path,
        date=local_date(row.created_at),
        title=row.title,
        tags=row.tags,
        summary=row.summary,
        score=round(score + _TAG_BONUS * min(len(matched_tags), _MOST_TAG_BONUSES), 4),
        semantic_score=round(found.cosine or 0.0, 4),
        match="+".join(kind for kind, applies in kinds.items() if applies),
        matched_tags=matched_tags,
        text=_excerpt(row.text, words, found.passage) if is_long else row.text,
        truncated=is_long,
    )


def _shares_a_word(words: Sequence[str], text: str) -> bool:
    wanted = stems(" ".join(word for word in words if word not in STOP_WORDS))
    return not set(wanted).isdisjoint(stems(text))


def _excerpt(body: str, words: Sequence[str], passage: str) -> str:
    """From just before a query word, in the engine's best passage if that has one."""
    begins = max(0, body.find(passage.strip().partition("\n")[0][:_LEAD_IN]))
    telling = [word.strip("?!.,;:\"'") for word in words if word not in STOP_WORDS] or words
    for start in (begins, 0):
        for word in filter(None, telling):
            if found := re.compile(re.escape(word), re.IGNORECASE).search(body, start):
                return body[max(0, found.start() - _LEAD_IN) :][:CUT_TO]
    return body[begins : begins + CUT_TO]


def _newest_first_among_close(candidates: list[_Candidate]) -> list[NoteHit]:
    groups: list[list[_Candidate]] = []
    for candidate in sorted(candidates, key=lambda each: -each.hit.score):
        if not groups or round(groups[-1][0].hit.score - candidate.hit.score, 4) > _CLOSE_SCORES:
            groups.append([])
        groups[-1].append(candidate)
    return [each.hit for group in groups for each in sorted(group, key=lambda each: -each.created_at)]


def _within_limit(hits: list[NoteHit], limit: int) -> list[NoteHit]:
    """A word or tag hit beyond the limit takes the place of the lowest that has only meaning for it."""
    kept = hits[:limit]
    only_semantic = [place for place, hit in enumerate(kept) if hit.match == "semantic"]
    promoted = [hit for hit in hits[limit:] if hit.match != "semantic"][: len(only_semantic)]
    for hit in promoted:
        del kept[only_semantic.pop()]
        hit.match = hit.match.removeprefix("semantic+")
    return kept + promoted

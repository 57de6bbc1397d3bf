"""Scoring by words: every match roughly from the index, then the best ones closely from their text."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct, field

from backtrail.base.text import terms
from backtrail.features.search.matching import Form, Term, rarity
from backtrail.features.search.output import best_excerpt
from backtrail.features.search.scope import SearchScope
from backtrail.store.search_schema import LANE_SHIFT, OWNER_SHIFT, Lane, lane_of

_LANE_BITS = 0b1111 << LANE_SHIFT
_LANE_WEIGHTS: dict[int, float] = {
    Lane.PROSE: 1.0,
    Lane.TITLE: 0.9,
    Lane.ABOUT: 1.0,
    Lane.PLACE: 0.3,
    Lane.COMMANDS: 0.8,
    Lane.FILES: 0.8,
    Lane.ERRORS: 0.8,
    Lane.CODE: 0.6,
}
_OUTPUT_WEIGHT = 0.4
# A block is up to 256 KB, so having all the words somewhere says little until they are seen together.
_UNREAD_OUTPUT_WEIGHT = 0.1

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
_USUAL_CHUNK_WORDS = 120
_NEAR_WORDS = 5
_NEAR_WEIGHT = 0.25
_KEY_WORD_SHARE = 0.3

_CLOSE_OWNERS = 40
_LEADING_OWNERS = 12
_CLOSE_CHUNKS = 3
_ENOUGH_CHUNKS = 2000
_CLOSE_BLOCKS = 8


class Match(Struct, kw_only=True, gc=False):
    """A chunk, or a block of output. `coverage` is the share of the query's worth that it holds."""

    chunk: int | None = None
    block: int | None = None
    excerpt: tuple[int, str] | None = None
    coverage: float = 0
    strength: float = 0


class Candidate(Struct, kw_only=True, gc=False):
    """One owner's evidence. `whole` is BM25 over all its text; `is_close` once its text has been read."""

    owner: int
    matches: list[Match] = field(default_factory=list)
    whole: float = 0
    key_words: float = 0
    is_close: bool = False


class WordEvidence(Struct, kw_only=True):
    """`held` is the largest share of the query that one text has. Words that occur nowhere lower it."""

    terms: list[Term]
    candidates: dict[int, Candidate] = field(default_factory=dict)
    verbatim_owners: set[int] = field(default_factory=set)
    held: float = 0


class KeywordScorer:
    def __init__(self, scope: SearchScope, wanted: list[Term], verbatim: Form | None) -> None:
        self._scope, self._wanted, self._verbatim = scope, wanted, verbatim
        self._verbatim_blocks = verbatim.blocks if verbatim else set()
        self._terms = [term for term in wanted if term.forms]
        self._worth = sum(term.value for term in self._terms)
        self._runs = {id(form): _runs(form) for term in self._terms for form in term.forms}
        self.candidates: dict[int, Candidate] = {}
        self._chunk_worth: dict[int, float] = {}
        self._most_held = 0.0

    def score(self, also_close: Iterable[int]) -> WordEvidence:
        """`also_close` are owners to read closely wherever they rank."""
        if not self._terms:
            return WordEvidence(terms=self._wanted)
        worth = self._chunk_worth = self._score_chunks()
        self._score_wholes()
        best_whole = max((each.whole for each in self.candidates.values()), default=0) or 1
        close = heapq.nlargest(
            _CLOSE_OWNERS,
            self.candidates.values(),
            key=lambda each: each.matches[0].coverage + each.whole / best_whole / 4,
        )
        for leader in close[:_LEADING_OWNERS]:
            self._add_runners_up(leader, worth)
        close += [self.candidates[owner] for owner in also_close if owner in self.candidates]
        self._read_chunks(close)
        self._score_output()
        verbatim = self._verbatim
        return WordEvidence(
            terms=self._wanted,
            candidates=self.candidates,
            verbatim_owners=self._scope.owners_of(verbatim.chunks, verbatim.blocks) if verbatim else set(),
            held=self._most_held * self._worth / sum(term.value for term in self._wanted),
        )

    def leading_chunks(self, count: int) -> list[int]:
        """Those with the most of the query, whoever owns them. Call `score` first."""
        return heapq.nlargest(count, self._chunk_worth, key=self._chunk_worth.__getitem__)

    def read_chunk(self, chunk: int, text: str) -> Match:
        strength, coverage = (value * _LANE_WEIGHTS[lane_of(chunk)] for value in self._read(text))
        return Match(chunk=chunk, coverage=coverage, strength=strength)

    def _score_chunks(self) -> dict[int, float]:
        """Give each owner its best chunk, and return how much of the query each chunk holds."""
        worth: dict[int, float] = {}
        for term in sorted(self._terms, key=lambda term: -term.value):
            is_full = len(worth) >= _ENOUGH_CHUNKS
            values: dict[int, float] = {}
            for form in sorted(term.forms, key=lambda form: form.value):
                chunks = form.chunks
                # Once rarer terms have found plenty, a common one adds to those, and one chunk to each owner.
                if is_full:
                    chunks = [chunk for chunk in chunks if chunk in worth] + list(self._runs[id(form)].firsts)
                values.update(dict.fromkeys(chunks, form.value))
            for chunk in values.keys() & worth.keys():
                values[chunk] += worth[chunk]
            worth.update(values)
        # Prose, whose weight is 1, is lane 0. Testing the bits saves a call for most chunks.
        for chunk in [chunk for chunk in worth if chunk & _LANE_BITS]:
            worth[chunk] *= _LANE_WEIGHTS[lane_of(chunk)]
        best: dict[int, int] = {}
        most: dict[int, float] = {}
        for chunk, value in worth.items():
            if value > most.get(owner := chunk >> OWNER_SHIFT, -1):
                best[owner], most[owner] = chunk, value
        for owner, chunk in best.items():
            match = Match(chunk=chunk, coverage=worth[chunk] / self._worth)
            self.candidates[owner] = Candidate(owner=owner, matches=[match])
        return worth

    def _score_wholes(self) -> None:
        """BM25 in which a term's frequency is the number of chunks that hold it."""
        sizes = self._scope.sizes
        usual = sum(characters for _, characters in sizes.values()) / max(len(sizes), 1) or 1
        for term in self._terms:
            counts: dict[int, float] = {}
            for form in term.forms:
                for owner, count in self._runs[id(form)].counts.items():
                    if (weighted := count * form.weight) > counts.get(owner, 0):
                        counts[owner] = weighted
            value = term.weight * rarity(len(counts), len(sizes))
            for owner, frequency in counts.items():
                chunks, characters = sizes[owner]
                candidate = self.candidates[owner]
                candidate.whole += value * _saturate(frequency, characters / usual)
                if frequency > 1 and frequency >= chunks * _KEY_WORD_SHARE:
                    candidate.key_words += term.value / self._worth

    def _add_runners_up(self, leader: Candidate, worth: dict[int, float]) -> None:
        first, end = leader.owner << OWNER_SHIFT, leader.owner + 1 << OWNER_SHIFT
        own: set[int] = set()
        for chunks in (form.chunks for term in self._terms for form in term.forms):
            own.update(chunks[bisect_left(chunks, first) : bisect_left(chunks, end)])
        others = sorted(filter(worth.__contains__, own - {leader.matches[0].chunk or 0}))
        for chunk in heapq.nlargest(_CLOSE_CHUNKS - 1, others, key=worth.__getitem__):
            leader.matches.append(Match(chunk=chunk, coverage=worth[chunk] / self._worth))

    def _read_chunks(self, close: list[Candidate]) -> None:
        stored = self._scope.period.load_chunks(m.chunk or 0 for each in close for m in each.matches)
        for candidate in close:
            candidate.is_close = True
            for match in candidate.matches:
                chunk = match.chunk or 0
                match.strength = self.read_chunk(chunk, stored[chunk].text).strength

    def _read(self, text: str) -> tuple[float, float]:
        """A text's BM25, with a bonus for neighbours in the query that are near in it; and its coverage."""
        stems = terms.all_stems(text)
        length = len(stems) / _USUAL_CHUNK_WORDS
        strength = 0.0
        found: list[tuple[float, list[int]]] = []
        for term in self._terms:
            held = [(form.value, places) for form in term.forms if (places := form.places(stems))]
            value, places = max(held, default=(0, []))
            found.append((value, places))
            strength += value * _saturate(len(places), length)
        for (value, places), (next_value, next_places) in pairwise(found):
            if any(abs(here - there) <= _NEAR_WORDS for here in places for there in next_places):
                strength += _NEAR_WEIGHT * (value + next_value)
        coverage = sum(value for value, _ in found) / (self._worth or 1)
        self._most_held = max(self._most_held, coverage)
        return strength, coverage

    def _score_output(self) -> None:
        worth: Counter[int] = Counter()
        for term in self._terms:
            values: dict[int, float] = {}
            for form in sorted(term.forms, key=lambda form: form.value):
                values.update(dict.fromkeys(form.blocks, form.value))
            worth.update(values)
        if not worth:
            return
        owners, unread = self._scope.block_owners, _CLOSE_BLOCKS
        best = max((each.matches[0].coverage for each in self.candidates.values()), default=0)
        seen = set()
        for block, value in worth.most_common():
            coverage, owner = value / self._worth, owners[block]
            # Unpacking a block is slow, and pays only where output has more of the query than other text.
            may_lead = coverage * _LANE_WEIGHTS[Lane.ERRORS] > best or self._scope.only_output
            # Only reading tells where the query's very text is, or whether its words are inside the period.
            is_needed = owner not in seen and (
                block in self._verbatim_blocks
                or (owner in self._scope.period.turns_outside and owner not in self.candidates)
            )
            if is_needed or (unread > 0 and may_lead):
                unread -= 1
                self._read_block(owner, block)
            elif owner not in self.candidates and owner not in seen and self._is_certain(block):
                match = Match(block=block, coverage=coverage * _UNREAD_OUTPUT_WEIGHT)
                self.candidates[owner] = Candidate(owner=owner, matches=[match])
            seen.add(owner)

    def _is_certain(self, block: int) -> bool:
        """Whether a block surely holds a term. For a run of words the index only knows that each is in it."""
        return any(form.is_checked and block in form.blocks for term in self._terms for form in term.forms)

    def _read_block(self, owner: int, block: int) -> None:
        if excerpt := best_excerpt(self._scope, block, self._terms):
            strength, coverage = (value * _OUTPUT_WEIGHT for value in self._read(excerpt[1]))
            candidate = self.candidates.setdefault(owner, Candidate(owner=owner))
            candidate.is_close = True
            candidate.matches.append(
                Match(block=block, excerpt=excerpt, coverage=coverage, strength=strength)
            )


class _Runs(NamedTuple):
    """The first of each owner's matching chunks, and how many each owner has."""

    firsts: list[int]
    counts: dict[int, int]


def _runs(form: Form) -> _Runs:
    """The ids are in order, so it jumps from owner to owner: a common word has ten times as many chunks."""
    chunks, firsts, counts, start = form.chunks, [], {}, 0
    while start < len(chunks):
        owner = chunks[start] >> OWNER_SHIFT
        end = bisect_left(chunks, owner + 1 << OWNER_SHIFT, start)
        firsts.append(chunks[start])
        counts[owner], start = end - start, end
    return _Runs(firsts, counts)


def _saturate(frequency: float, length: float) -> float:
    """BM25's diminishing return on repeats. `length` is 1 for a text of usual length."""
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length)
    return frequency * (_SATURATION + 1) / (frequency + damping)

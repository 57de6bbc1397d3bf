"""Scoring by words: every match roughly from the index, then the best ones closely from their text."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from operator import itemgetter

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

_WEIGHED_OWNERS = 200
_CLOSE_OWNERS = 40
_LEADING_OWNERS = 12
_CLOSE_CHUNKS = 3
_CLOSE_BLOCKS = 8


class Match(Struct, kw_only=True, gc=False):
    """A chunk, or a block of output. `coverage` is the share of the query's worth that it holds."""

    chunk: int | None = None
    block: int | None = None
    excerpt: tuple[int, str] | None = None
    coverage: float = 0
    strength: float = 0


class Candidate(Struct, kw_only=True, gc=False):
    """One owner's evidence. `whole` is BM25 over all its text; `is_close` once its text has been read.

    `ceiling` is the coverage that it would have if one chunk held all of its terms.
    """

    owner: int
    matches: list[Match] = field(default_factory=list)
    whole: float = 0
    ceiling: float = 0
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
        self._runs = {id(form): _runs(form.chunks) for term in self._terms for form in term.forms}
        self.candidates: dict[int, Candidate] = {}
        self._chunk_worth: dict[int, dict[int, float]] = {}
        self._most_held = 0.0

    def score(self, also_close: Iterable[int]) -> WordEvidence:
        """`also_close` are owners to read closely wherever they rank."""
        if not self._terms:
            return WordEvidence(terms=self._wanted)
        candidates = self.candidates
        self._score_wholes()
        best_whole = max((each.whole for each in candidates.values()), default=0) or 1
        also = [candidates[owner] for owner in also_close if owner in candidates]
        weighed = heapq.nlargest(
            _WEIGHED_OWNERS, candidates.values(), key=lambda each: each.ceiling + each.whole / best_whole / 4
        )
        for candidate in weighed + also:
            self._weigh_chunks(candidate)
        close = heapq.nlargest(
            _CLOSE_OWNERS, weighed, key=lambda each: each.matches[0].coverage + each.whole / best_whole / 4
        )
        for leader in close[:_LEADING_OWNERS]:
            leader.matches = self._best_matches(leader.owner, _CLOSE_CHUNKS)
        self._read_chunks(close + also)
        self._score_output()
        verbatim = self._verbatim
        return WordEvidence(
            terms=self._wanted,
            candidates=candidates,
            verbatim_owners=self._scope.owners_of(verbatim.chunks, verbatim.blocks) if verbatim else set(),
            held=self._most_held * self._worth / sum(term.value for term in self._wanted),
        )

    def leading_chunks(self, count: int) -> list[int]:
        """Those with the most of the query, whoever owns them. Call `score` first."""
        every = (pair for worth in self._chunk_worth.values() for pair in worth.items())
        return [chunk for chunk, _ in heapq.nlargest(count, every, key=itemgetter(1))]

    def read_chunk(self, chunk: int, text: str) -> Match:
        strength, coverage = (value * _LANE_WEIGHTS[lane_of(chunk)] for value in self._read(text))
        return Match(chunk=chunk, coverage=coverage, strength=strength)

    def _score_wholes(self) -> None:
        """BM25 in which a term's frequency is the number of chunks that hold it.

        Each owner also gets its first chunk with its most telling term, until a better one is looked for.
        """
        sizes, candidates = self._scope.sizes, self.candidates
        usual = sum(characters for _, characters in sizes.values()) / max(len(sizes), 1) or 1
        for term in sorted(self._terms, key=lambda term: -term.value):
            counts: dict[int, float] = {}
            shares: dict[int, float] = {}
            for form in sorted(term.forms, key=lambda form: -form.value):
                runs = self._runs[id(form)]
                own = {owner: (end - start) * form.weight for owner, (start, end) in runs.items()}
                self._add_candidates(form, own.keys() - candidates.keys())
                for owner in own.keys() & counts.keys():
                    own[owner] = max(own[owner], counts[owner])
                counts |= own
                shares = dict.fromkeys(own, form.value / self._worth) | shares
            value, term_share = term.weight * rarity(len(counts), len(sizes)), term.value / self._worth
            for owner, frequency in counts.items():
                chunks, characters = sizes[owner]
                candidate = candidates[owner]
                candidate.ceiling += shares[owner]
                candidate.whole += value * _saturate(frequency, characters / usual)
                if frequency > 1 and frequency >= chunks * _KEY_WORD_SHARE:
                    candidate.key_words += term_share

    def _add_candidates(self, form: Form, owners: set[int]) -> None:
        share, runs = form.value / self._worth, self._runs[id(form)]
        for owner in sorted(owners):
            first = form.chunks[runs[owner][0]]
            match = Match(chunk=first, coverage=share * _LANE_WEIGHTS[lane_of(first)])
            self.candidates[owner] = Candidate(owner=owner, matches=[match])

    def _weigh_chunks(self, candidate: Candidate) -> None:
        """Find how much of the query each of its chunks holds, and give it the best one."""
        worth: dict[int, float] = {}
        for term in self._terms:
            values: dict[int, float] = {}
            for form in sorted(term.forms, key=lambda form: form.value):
                start, end = self._runs[id(form)].get(candidate.owner, (0, 0))
                values |= dict.fromkeys(form.chunks[start:end], form.value)
            for chunk in values.keys() & worth.keys():
                values[chunk] += worth[chunk]
            worth.update(values)
        # Prose, whose weight is 1, is lane 0. Testing the bits saves a call for most chunks.
        for chunk in [chunk for chunk in worth if chunk & _LANE_BITS]:
            worth[chunk] *= _LANE_WEIGHTS[lane_of(chunk)]
        self._chunk_worth[candidate.owner] = worth
        candidate.matches = self._best_matches(candidate.owner, 1)

    def _best_matches(self, owner: int, count: int) -> list[Match]:
        worth = self._chunk_worth[owner]
        best = heapq.nlargest(count, worth, key=worth.__getitem__)
        return [Match(chunk=chunk, coverage=worth[chunk] / self._worth) for chunk in best]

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
        best = max((each.matches[0].coverage for each in self.candidates.values()), default=0)
        worth, unread = self._weigh_blocks(best), _CLOSE_BLOCKS
        owners = self._scope.block_owners if worth else {}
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

    def _weigh_blocks(self, best: float) -> Counter[int]:
        """How much of the query each block holds. `best` is the coverage of the best chunk."""
        blocks = set().union(*(form.blocks for term in self._terms for form in term.forms))
        if blocks and best >= _LANE_WEIGHTS[Lane.ERRORS] and not self._scope.only_output:
            # No output can lead, so it matters only where nothing else matched, or for the very text.
            owners, known = self._scope.block_owners, self.candidates
            blocks = {block for block in blocks if owners[block] not in known} | self._verbatim_blocks
        worth: Counter[int] = Counter()
        for term in self._terms:
            values: dict[int, float] = {}
            for form in sorted(term.forms, key=lambda form: form.value):
                values |= dict.fromkeys(form.blocks & blocks, form.value)
            worth.update(values)
        return worth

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


def _runs(chunks: list[int]) -> dict[int, tuple[int, int]]:
    """Where each owner's chunks start and end. The ids are in order, so it jumps from owner to owner."""
    runs, start, total = {}, 0, len(chunks)
    while start < total:
        owner = chunks[start] >> OWNER_SHIFT
        end = bisect_left(chunks, owner + 1 << OWNER_SHIFT, start)
        runs[owner] = start, end
        start = end
    return runs


def _saturate(frequency: float, length: float) -> float:
    """BM25's diminishing return on repeats. `length` is 1 for a text of usual length."""
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length)
    return frequency * (_SATURATION + 1) / (frequency + damping)

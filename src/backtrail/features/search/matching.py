"""From a query's words to the chunks and output blocks that hold them, in any of their forms."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from msgspec import Struct, field

from backtrail.base.regexes import regex
from backtrail.base.text import terms
from backtrail.base.text.terms import STOP_WORDS
from backtrail.features.search import spelling
from backtrail.features.search.query import Query
from backtrail.features.search.scope import SearchScope
from backtrail.features.search.synonyms import synonym_table
from backtrail.store import search_reads as reads

MAX_WORDS = 48

_SAME_PARTS = 0.9
_GUESS = 0.8
_SYNONYM = 0.5
_LONGER_WORD = 0.35
_DATE_WORDS = 0.3
_SHORTEST_PREFIX = 3
_MOST_GUESSED_WORDS = 4
_MOST_GUESSES = 3
_SAMPLED_CHUNKS = 100
_HASH = regex(r"(?=.*[0-9])(?=.*[a-f])[0-9a-f]{7,64}", re.IGNORECASE)
_SHORTEST_HASH = 7
_CONTRACTION = regex(r"(?<=\w)['’](?:s|t|d|m|re|ve|ll)\b")


class Form(Struct, kw_only=True):
    """One way for a term to appear. `value` is what a match is worth: its weight times its rarity.

    `chunks` are in ascending order. Unless `is_checked`, `blocks` have each word but perhaps not together.
    """

    text: str
    stems: list[str]
    weight: float = 1
    is_prefix: bool = False
    chunks: list[int] = field(default_factory=list)
    blocks: set[int] = field(default_factory=set)
    is_checked: bool = True
    value: float = 0

    @property
    def is_found(self) -> bool:
        return bool(self.chunks or self.blocks)

    def places(self, stems: Sequence[str]) -> list[int]:
        """Where it begins in a text's stems."""
        first = self.stems[0]
        if self.is_prefix:
            return [place for place, stem in enumerate(stems) if stem.startswith(first)]
        size, place, found = len(self.stems), -1, []
        for _ in range(stems.count(first)):
            found.append(place := stems.index(first, place + 1))
        return found if size == 1 else [at for at in found if list(stems[at : at + size]) == self.stems]


class Term(Struct, kw_only=True):
    """A word or phrase of the query, with the forms that were found. `value` is a full match's worth."""

    text: str
    weight: float = 1
    forms: list[Form] = field(default_factory=list)
    value: float = 0


def worth_in(stems: Sequence[str], wanted: Sequence[Term]) -> float:
    """What the terms that a text holds are worth together."""
    return sum(next((form.value for form in term.forms if form.places(stems)), 0) for term in wanted)


def rarity(holders: int, total: int) -> float:
    return math.log(1 + (max(total - holders, 0) + 0.5) / (holders + 0.5))


def find_form(
    scope: SearchScope, text: str, weight: float = 1, *, is_prefix: bool = False, in_output: bool = True
) -> Form:
    form = Form(text=text, stems=terms.stems(text), weight=weight, is_prefix=is_prefix)
    star = "*" if is_prefix else ""
    if form.stems:
        form.is_checked = len(form.stems) == 1
        form.chunks = scope.chunks(reads.quoted(terms.spaced(text)) + star)
    if astride := scope.period.chunks_astride and scope.period.chunks_astride.intersection(form.chunks):
        stored = scope.period.load_chunks(astride)
        lacking = {chunk for chunk in astride if not form.places(terms.all_stems(stored[chunk].text))}
        form.chunks = [chunk for chunk in form.chunks if chunk not in lacking]
    if form.stems and in_output:
        form.blocks = scope.blocks(" AND ".join(map(reads.quoted, dict.fromkeys(terms.folded(text)))) + star)
    return form


class Matcher:
    def __init__(self, scope: SearchScope, query: Query) -> None:
        self._scope, self._query = scope, query
        self._synonyms = synonym_table(scope.workspace.settings.synonyms)
        self._guesses_left = _MOST_GUESSED_WORDS

    def terms(self, phrases: list[Form]) -> list[Term]:
        query = self._query
        typed = list(dict.fromkeys(_typed_terms(query.text)))
        meaningful = [word for word in typed if word.lower() not in STOP_WORDS]
        chosen = meaningful if meaningful or phrases or query.hint else typed
        if len(chosen) > MAX_WORDS:
            query.notices.append(f"Only the first {MAX_WORDS} words of the query were matched.")
        found = [self._term(word) for word in chosen[:MAX_WORDS]]
        if _only_scraps_match(found):
            found = [Term(text=term.text) for term in found]
        found += self._named_pairs(typed[:MAX_WORDS])
        found += [Term(text=phrase.text, forms=[phrase]) for phrase in phrases]
        if query.hint_text and (form := find_form(self._scope, query.hint_text, in_output=False)).chunks:
            found.append(Term(text=query.hint_text, weight=_DATE_WORDS, forms=[form]))
        total_chunks = sum(chunks for chunks, _ in self._scope.sizes.values())
        for term in found:
            _weigh(term, total_chunks)
        return found

    def _term(self, typed: str) -> Term:
        scope, word = self._scope, typed.removesuffix("*")
        if _HASH.fullmatch(word):
            return Term(text=word, forms=[form for form in _hash_forms(scope, word) if form.is_found])
        forms = [find_form(scope, word)]
        is_single = len(forms[0].stems) == 1
        if is_single and (twin := spelling.twin(forms[0].stems[0])):
            forms.append(find_form(scope, twin, _SAME_PARTS))
        is_known = any(form.is_found for form in forms)
        if not is_single and not terms.is_unspaced(word):
            forms.append(find_form(scope, "".join(terms.words(word)), _SAME_PARTS))
        elif len(parts := terms.split_identifier(word)) > 1:
            forms.append(find_form(scope, " ".join(parts), _SAME_PARTS))
        synonyms = self._synonym_forms(word, _SYNONYM)
        if is_single and (weight := self._prefix_weight(typed, is_known or bool(synonyms))):
            # A short beginning is in every log.
            in_output = scope.only_output or (weight > _LONGER_WORD and len(word) > _SHORTEST_PREFIX)
            forms.append(find_form(scope, word, weight, is_prefix=True, in_output=in_output))
        forms += synonyms
        if is_single and not any(form.is_found for form in forms):
            forms += self._guessed_forms(word.lower())
        return Term(text=word, forms=[form for form in forms if form.is_found])

    def _prefix_weight(self, typed: str, is_known: bool) -> float:
        is_being_typed = self._query.is_open and self._query.text.endswith(typed)
        if typed.endswith("*"):
            return 1
        if is_known:
            return _LONGER_WORD if is_being_typed and len(typed) >= _SHORTEST_PREFIX else 0
        if len(typed) < _SHORTEST_PREFIX:  # beside other words, a letter or two says nothing yet
            return _GUESS if typed == self._query.text else 0
        return _GUESS if is_being_typed or len(typed) > _SHORTEST_PREFIX else 0

    def _synonym_forms(self, word: str, weight: float) -> list[Form]:
        """A word of like meaning somewhere in a log is no evidence, so output is left out."""
        others = dict.fromkeys(self._synonyms.get(terms.stem(word), ()))
        forms = [find_form(self._scope, other, weight, in_output=False) for other in others]
        return [form for form in forms if form.chunks]

    def _named_pairs(self, typed: list[str]) -> Iterator[Term]:
        """`pull request` also finds `PR`."""
        for size in (2, 3):
            for start in range(len(typed) - size + 1):
                phrase = " ".join(typed[start : start + size])
                if forms := self._synonym_forms(phrase, _SYNONYM):
                    own = find_form(self._scope, phrase, in_output=False)
                    yield Term(text=phrase, forms=[own, *forms] if own.chunks else forms)

    def _guessed_forms(self, word: str) -> list[Form]:
        if not self._guesses_left:
            return []
        self._guesses_left -= 1
        completions = set(spelling.completions(word))
        for candidates in (completions, set(spelling.corrections(word))):
            guesses = sorted(candidates - STOP_WORDS, key=lambda guess: (-len(guess), guess))
            by_stem = dict(zip(terms.stems(" ".join(guesses)), guesses, strict=False))
            counts = reads.chunk_counts(self._scope.store, by_stem)
            counts |= {stem: counts.get(stem, 0) for stem in by_stem if stem in self._synonyms}
            forms: list[Form] = []
            for stem in sorted(counts, key=lambda each: (-counts[each], each))[:_MOST_GUESSES]:
                form = find_form(self._scope, by_stem[stem], _GUESS)
                # Stemming can cut a made-up word down to a real one: `shoppeds` gives `shop`.
                is_near = form.text in completions or len(stem) >= len(terms.stem(word)) - 1
                if is_near or self._is_written(form):
                    forms += [form, *self._synonym_forms(form.text, _GUESS * _SYNONYM)]
            if any(form.chunks for form in forms):
                return forms
        return []

    def _is_written(self, form: Form) -> bool:
        sample = form.chunks[:: len(form.chunks) // _SAMPLED_CHUNKS + 1]
        return any(
            form.text in each.text.lower() for each in reads.load_chunks(self._scope.store, sample).values()
        )


def _hash_forms(scope: SearchScope, typed: str) -> Iterator[Form]:
    """git prints a commit's hash at many lengths, and they all name the one commit."""
    yield from _longer_hashes(scope, typed.lower(), typed.lower())
    yield from (find_form(scope, typed[:length]) for length in range(_SHORTEST_HASH, len(typed)))


def _longer_hashes(scope: SearchScope, typed: str, start: str) -> Iterator[Form]:
    """The stemmer takes a final `e` or `ed` off a prefix too, which would then match other hashes."""
    is_whole = terms.stem(start).startswith(typed)
    yield find_form(scope, start, is_prefix=is_whole)
    if not is_whole:
        for digit in "0123456789abcdef":
            yield from _longer_hashes(scope, typed, start + digit)


def _typed_terms(text: str) -> Iterator[str]:
    """Each word, and each run of joined words such as `rates.py` as a whole too."""
    for run in _CONTRACTION.sub("", text).split():
        words = [word for word in terms.words(run) if terms.stem(word)]
        for is_unspaced, group in groupby(words, terms.is_unspaced):
            parts = list(group)
            if is_unspaced:
                yield from map("".join, pairwise(parts)) if len(parts) > 1 else parts
            else:
                yield from parts[:-1]
                yield parts[-1] + "*" if run.endswith(parts[-1] + "*") else parts[-1]
                if len(parts) > 1:
                    yield " ".join(parts)


def _only_scraps_match(found: list[Term]) -> bool:
    """Keyboard noise often holds a letter or two that happens to be a word somewhere."""
    words = [term for term in found if " " not in term.text and not terms.is_unspaced(term.text)]
    long = [term for term in words if len(term.text) > 2]
    others = [term for term in found if term not in words]
    return len(long) > 1 and not any(term.forms for term in long + others)


def _weigh(term: Term, total_chunks: int) -> None:
    """No form is worth more than the one typed, however rare it is."""
    term.forms.sort(key=lambda form: -form.weight)
    if term.forms:
        term.value = term.weight * rarity(len(term.forms[0].chunks), total_chunks)
    elif " " not in term.text:
        term.value = term.weight * rarity(0, total_chunks)
    for form in term.forms:
        form.value = form.weight * min(term.value, term.weight * rarity(len(form.chunks), total_chunks))

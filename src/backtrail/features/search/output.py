"""Finding the place in a block of tool output where a query's terms are. The index only names the block."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from backtrail.base.text import terms
from backtrail.features.search.matching import Form, Term, worth_in
from backtrail.features.search.scope import SearchScope
from backtrail.store import outputs
from backtrail.store.search_writes import credited_keys

_REACH = 300
_MOST_PLACES = 20
_MOST_TRIES = 1000
_SHORTEST_ROOT = 3


def block_outputs(scope: SearchScope, block: int) -> dict[int, str]:
    """By turn number."""
    by_key = outputs.load_block(scope.store, block)
    return {number: by_key[key] for key, number in _turns_in_scope(scope, block, by_key).items()}


def _turns_in_scope(scope: SearchScope, block: int, keys: Iterable[int]) -> dict[int, int]:
    owner = scope.block_owners[block]
    credited = credited_keys(scope.store, owner, block, keys)
    return {key: number for key, number in credited.items() if scope.period.holds_turn(owner, number)}


def block_has(scope: SearchScope, block: int, is_match: Callable[[str], bool]) -> bool:
    matching = [key for key, text in outputs.load_block(scope.store, block).items() if is_match(text)]
    return bool(matching and _turns_in_scope(scope, block, matching))


def best_excerpt(scope: SearchScope, block: int, wanted: Sequence[Term]) -> tuple[int, str] | None:
    """The turn and the lines around a rare term that hold the most of the others."""
    forms = [form for term in wanted for form in term.forms if block in form.blocks]
    texts = block_outputs(scope, block)
    for anchor in sorted(forms, key=lambda form: (-form.weight, len(form.blocks), -len(form.stems))):
        tried = islice(_around(texts, anchor), _MOST_TRIES)
        excerpts = (each for each in tried if anchor.places(terms.all_stems(each[1])))
        if first := next(excerpts, None):
            others = islice(tried, _MOST_PLACES if len(wanted) > 1 else 0)
            return max([first, *others], key=lambda each: worth_in(terms.all_stems(each[1]), wanted))
    return None


def _around(texts: dict[int, str], form: Form) -> Iterator[tuple[int, str]]:
    """Places that may hold the form: as a word, then inside an identifier, then with an accent."""
    roots = [_root(*pair) for pair in zip(terms.folded(form.text), form.stems, strict=True)]
    root = max(roots, key=len)
    is_whole = len(root) < _SHORTEST_ROOT and not form.is_prefix
    as_word = f"{re.escape(root)}(?<![a-z0-9].{{{len(root)}}})" + "(?![a-z0-9])" * is_whole
    for pattern in map(re.compile, (as_word, re.escape(root))):
        for number, text in texts.items():
            lowered, start = text.lower(), 0
            while match := pattern.search(lowered, start):
                excerpt, start = _lines_around(text, match.start()), match.start() + _REACH // 2
                if all(other in excerpt.lower() for other in roots):
                    yield number, excerpt
    for number, text in texts.items():
        if terms.may_have_accents(text) or not form.text.isascii():
            for place in range(0, len(text), _REACH):
                if not (excerpt := _lines_around(text, place)).isascii():
                    yield number, excerpt


def _root(word: str, stem: str) -> str:
    """What all forms of a word begin with: `retr` for `retry`, whose stem is `retri`."""
    return stem if word.startswith(stem) else stem[:-1] or word


def _lines_around(text: str, place: int) -> str:
    start, end = max(0, place - _REACH), place + _REACH
    if start and (line := text.find("\n", start, max(start, place - _REACH // 2))) >= 0:
        start = line + 1
    if end < len(text) and (line := text.rfind("\n", place + _REACH * 2 // 3, end)) >= 0:
        end = line
    return text[start:end]

"""Quoted phrases, which a hit must have, and excluded words, which it must not."""

import math
import re
from collections.abc import Callable

from backtrail.base.text import terms
from backtrail.base.text.prose import count
from backtrail.features.search.matching import Form, find_form
from backtrail.features.search.output import block_has
from backtrail.features.search.query import Query
from backtrail.features.search.scope import SearchScope
from backtrail.store.search_schema import OWNER_SHIFT, Lane, lane_of

# Blocks with a phrase's words have to be unpacked to be checked. Reading stops after this many in vain,
# sooner if other text has the phrase.
_FEW_MISSES = 6
_MANY_MISSES = 200
_CHUNKS_AT_ONCE = 500


def apply_exclusions(scope: SearchScope, query: Query) -> None:
    """Output and code are full of stray words, so they exclude only when they are all that is searched."""
    for text in query.excluded:
        form = find_form(scope, text)
        owners = {c >> OWNER_SHIFT for c in form.chunks if scope.only_code or lane_of(c) != Lane.CODE}
        if scope.only_output:
            blocks = (
                form.blocks if form.is_checked else _exact_blocks(scope, form, _finder(text), math.inf)[0]
            )
            owners |= {scope.block_owners[block] for block in blocks}
        if dropped := {scope.credit[owner] for owner in owners}:
            query.notices.append(
                f"-{text} left out {count(len(dropped), 'session or note', 'sessions and notes')} with "
                f'that text. To search for it instead, write "-{text}" in quotes.'
            )
        scope.keep(set(scope.rows) - dropped)


def apply_phrases(scope: SearchScope, query: Query) -> list[Form]:
    """Narrow the scope to what has every phrase, and return where they are.

    Beside other words, a phrase that is nowhere was probably misremembered, and counts as words instead.
    """
    forms, kept = [], set(scope.rows)
    for text in query.phrases:
        form, has_phrase = find_form(scope, text), _finder(text)
        form.chunks = exact_chunks(scope, form.chunks, has_phrase)
        most_misses = math.inf if scope.only_output else _FEW_MISSES if form.chunks else _MANY_MISSES
        form.blocks, is_complete = _exact_blocks(scope, form, has_phrase, most_misses)
        form.is_checked = True
        if not is_complete and not form.chunks:
            query.notices.append(f'Older output was not read for "{text}". Use --in output to read it all.')
        owners = scope.owners_of(form.chunks, form.blocks)
        if owners or not terms.words(query.text):
            kept &= {scope.credit[owner] for owner in owners}
            forms.append(form)
        else:
            query.text = f"{text} {query.text}"
            query.notices.append(f'Nothing has the exact phrase "{text}", so its words were searched for.')
    scope.keep(kept)
    for form in forms:
        form.chunks = [chunk for chunk in form.chunks if chunk >> OWNER_SHIFT in scope.credit]
        form.blocks = {block for block in form.blocks if scope.block_owners[block] in scope.credit}
    return forms


def _finder(phrase: str) -> Callable[[str], bool]:
    """The index matches stems. A phrase needs the very words, in any case and punctuation."""
    words = terms.folded(phrase)
    pattern = re.compile(rf"{re.escape(words[0])}(?<![^\W_].{{{len(words[0])}}})" + _rest(words[1:]))
    joined = f" {' '.join(words)} "

    def has_phrase(text: str) -> bool:
        if phrase.isascii() and pattern.search(text.lower()):
            return True
        needs_folding = not phrase.isascii() or terms.may_have_accents(text)
        return needs_folding and joined in f" {' '.join(terms.folded(text))} "

    return has_phrase


def _rest(words: list[str]) -> str:
    return "".join(rf"[\W_]+{re.escape(word)}" for word in words) + r"(?![^\W_])"


def exact_chunks(scope: SearchScope, chunks: list[int], has_phrase: Callable[[str], bool]) -> list[int]:
    return [
        chunk
        for start in range(0, len(chunks), _CHUNKS_AT_ONCE)
        for chunk, stored in scope.period.load_chunks(chunks[start : start + _CHUNKS_AT_ONCE]).items()
        if has_phrase(stored.text)
    ]


def _exact_blocks(
    scope: SearchScope, form: Form, has_phrase: Callable[[str], bool], most_misses: float
) -> tuple[set[int], bool]:
    """One block of each session that has the phrase, and whether all were checked. The newest go first."""
    found: dict[int, int] = {}
    for block in sorted(form.blocks, key=scope.block_time, reverse=True):
        if (owner := scope.block_owners[block]) not in found:
            if most_misses <= 0:
                return set(found.values()), False
            if block_has(scope, block, has_phrase):
                found[owner] = block
            else:
                most_misses -= 1
    return set(found.values()), True

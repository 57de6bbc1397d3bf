"""Where the query's very text occurs, as when an error or a command was pasted."""

import re

from backtrail.base.text import terms
from backtrail.features.search.matching import MAX_WORDS, Form, find_form
from backtrail.features.search.output import block_has
from backtrail.features.search.phrases import exact_chunks
from backtrail.features.search.scope import SearchScope
from backtrail.features.search.trouble import names_trouble

# Fewer words stand together by chance, unless they are an error's.
_FEWEST_WORDS = 4
_FEWEST_WORDS_OF_AN_ERROR = 3
# Each block is unpacked to be checked, the newest first. An error is worth more of that than other text.
_BLOCKS_READ = 8
_BLOCKS_READ_FOR_AN_ERROR = 120
_CHUNKS_READ = 500
_PUNCTUATION = r"[^\w\s]*"


def find_verbatim(scope: SearchScope, text: str, fewest_words: int | None = None) -> Form | None:
    """Case, spacing and the marks around words may differ. A dash before a word may not."""
    parts = [part for part in text.lower().split() if terms.words(part)]
    is_error = names_trouble(text)
    fewest_words = fewest_words or (_FEWEST_WORDS_OF_AN_ERROR if is_error else _FEWEST_WORDS)
    if not fewest_words <= len(parts) <= MAX_WORDS or terms.STOP_WORDS.issuperset(parts):
        return None
    cores = [re.sub(r"^[^\w-]+|\W+$", "", part) for part in parts]
    pattern = re.compile(rf"{_PUNCTUATION}\s\W*?".join(map(re.escape, cores)) + r"(?!\w)")

    def has_text(candidate: str) -> bool:
        return pattern.search(candidate.lower()) is not None

    form = find_form(scope, text)
    form.chunks = exact_chunks(scope, form.chunks[-_CHUNKS_READ:], has_text)
    newest = sorted(form.blocks, key=scope.block_time, reverse=True)
    read = newest[: _BLOCKS_READ_FOR_AN_ERROR if is_error else _BLOCKS_READ]
    form.blocks, form.is_checked = {block for block in read if block_has(scope, block, has_text)}, True
    return form if form.is_found else None

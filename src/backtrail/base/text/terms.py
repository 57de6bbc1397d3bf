"""Text to search terms, the same way for indexing, querying and highlighting."""

import re
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import filterfalse
from typing import Any

import apsw

from backtrail.base.regexes import regex

TOKENIZER = "porter unicode61 remove_diacritics 2"

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul have no spaces to go by, so each character is a term.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
# Compiling these two takes a while, so it is left to the first text that has one of their leading bytes.
_UNSPACED_RUN = f"[{_UNSPACED}]+"
_WORD = f"[{_UNSPACED}]|(?:[^\\W_{_UNSPACED}]|[\u0300-\u036f])+"
_UNSPACED_LEAD = regex(b"[\xe0\xe1\xe3-\xed\xef]")
_SPACED_WORD = "(?:[^\\W_]|[\u0300-\u036f])+"
_ASCII_WORD = "[A-Za-z0-9]+"
_HUMP = regex(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_LONGEST_IDENTIFIER = 80
_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))

_STOP_WORD_LIST = """
    a about after again all also am an and any anything are as at be because been before being both but by can
    could d did didn do does doesn doing don each for from had has have having he her here hers him his how i
    if in into is isn it its just ll m me more most my no nor not of on once only or other our ours re s she
    should so some something such t than that the their theirs them then there these they thing things stuff
    this those through to too us ve very was wasn we were what when where which while who whom whose why will
    with would you your yours
"""
STOP_WORDS = frozenset(_STOP_WORD_LIST.split())

_local = threading.local()
_AS_DOCUMENT = apsw.FTS5_TOKENIZE_DOCUMENT

# (start, end, stem)
Located = tuple[int, int, str]


def is_unspaced(word: str) -> bool:
    return _may_be_unspaced(word) and re.match(_UNSPACED_RUN, word) is not None


def _may_be_unspaced(text: str) -> bool:
    return not text.isascii() and _UNSPACED_LEAD.search(text.encode("utf-8", "replace")) is not None


def words(text: str) -> list[str]:
    return [match[0] for match in _find_words(text)]


def _find_words(text: str) -> Iterator[re.Match[str]]:
    if text.isascii():
        return re.finditer(_ASCII_WORD, text)
    return re.finditer(_WORD if _may_be_unspaced(text) else _SPACED_WORD, text)


def spaced(text: str) -> str:
    if not _may_be_unspaced(text):
        return text
    return re.sub(_UNSPACED_RUN, lambda run: f" {' '.join(run[0])} ", text)


def split_identifier(word: str) -> list[str]:
    """`parseHTTPHeader` gives parse, HTTP and Header."""
    return _HUMP.sub(r" \g<0>", word).split()


def identifier_parts(text: str) -> str:
    """The parts of every camel-case word, to be indexed beside the whole words."""
    return " ".join(_parts_of_each(_rough_words(text)))


def distinct_words(text: str) -> str:
    """Each word and identifier part once. Logs repeat themselves, so this leaves little to index."""
    distinct = set(_rough_words(text))
    parts = set(" ".join(_parts_of_each(distinct)).split())
    return f"{spaced(b' '.join(distinct).decode())} {' '.join(parts)}"


def _rough_words(text: str) -> list[bytes]:
    """Split at ASCII's punctuation alone, which is several times quicker than a regular expression."""
    return text.encode().translate(_SEPARATORS).split()


def _parts_of_each(rough_words: Iterable[bytes]) -> Iterator[str]:
    with_capitals = filterfalse(bytes.isdigit, filterfalse(bytes.islower, rough_words))
    return filter(None, map(_parts_of, with_capitals))


@lru_cache(maxsize=1 << 15)
def _parts_of(word: bytes) -> str:
    parts = split_identifier(word.decode()) if len(word) <= _LONGEST_IDENTIFIER else []
    return " ".join(parts) if len(parts) > 1 else ""


def may_have_accents(text: str) -> bool:
    """By the bytes that accented Latin letters and combining marks begin with, which is quick to scan for."""
    content = b"" if text.isascii() else text.encode()
    return any(lead in content for lead in b"\xc3\xc4\xc5\xc6\xc7\xc8\xcc\xe1")


def stems(text: str) -> list[str]:
    """The terms that the index holds for this text, in order."""
    return _tokenize(TOKENIZER, text)


@lru_cache(maxsize=512)
def all_stems(text: str) -> tuple[str, ...]:
    """Those of its words, then those of its identifiers' parts. A query being typed reads the same texts."""
    return tuple(stems(f"{text} {identifier_parts(text)}"))


def folded(text: str) -> list[str]:
    """The words without case or accents, but with their endings."""
    return _tokenize(TOKENIZER.removeprefix("porter "), text)


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    return "".join(stems(word))


def locate(text: str) -> tuple[list[Located], list[Located]]:
    """Where each word is, and where each part of an identifier is."""
    whole: list[Located]
    if text.isascii():  # the tokenizer counts in bytes
        whole = _tokenizer(TOKENIZER)(text.encode(), _AS_DOCUMENT, None, include_colocated=False)
    else:
        whole = [(match.start(), match.end(), stem(match[0])) for match in _find_words(text)]
    with_capitals = [(word, start) for start, end, _ in whole if not (word := text[start:end]).islower()]
    return whole, [part for word, start in with_capitals for part in _locate_parts(word, start)]


def _locate_parts(word: str, start: int) -> Iterator[Located]:
    for part in _parts_of(word.encode()).split():
        yield start, start + len(part), stem(part)
        start += len(part)


def _tokenize(name: str, text: str) -> list[str]:
    content = spaced(text).encode()
    found: list[str] = _tokenizer(name)(
        content, _AS_DOCUMENT, None, include_offsets=False, include_colocated=False
    )
    return found


def _tokenizer(name: str) -> Any:
    """SQLite's own, so that a stem here is a term there. Each thread needs its own connection."""
    tokenizers = _local.__dict__
    if name not in tokenizers:
        first, *arguments = name.split()
        tokenizers[name] = apsw.Connection(":memory:").fts5_tokenizer(first, arguments)
    return tokenizers[name]

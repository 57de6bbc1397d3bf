"""Short forms of what people and agents wrote."""

import re
from collections.abc import Sequence
from typing import TypeVar

from backtrail.base.regexes import regex

_T = TypeVar("_T")

SENTENCE_ENDS = (".", "!", "?", "…", "。", "！", "？")

_FENCED_CODE = regex(r"^ *(```|~~~).*?(?:^ *\1|\Z)", re.DOTALL | re.MULTILINE)
_LINK = regex(r"!?\[([^\]\n]{1,200})\]\([^)\s]{1,2000}\)")
_LINE_MARKUP = regex(r"^ *(?:#{1,6} +|> +|[-*+] +(?:\[[ xX]\] +)?|\d{1,3}[.)] +)")
_TABLE_OR_RULE = regex(r" *(?:\|.*|[-*_=]{3,} *)")
_SENTENCE_END = regex(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+|(?<=[。！？])")
_WORD = regex(r"[\w']+")
# Enough for any excerpt, and keeps the work small on a pasted megabyte.
_LOOK_AT = 6000

_ACKNOWLEDGEMENT_WORDS = """
    a again agreed ahead all alright and approve approved awesome carry changes commit continue cool correct
    do done fine for go going good great hello hey hi it it's k keep let's lets lgtm looks me merge n next
    nice no nope now ok okay on perfect please pls proceed push resume retry right run ship so sounds
    stop sure thank thanks that that's the them then this thx to too try ty up wait works y yea yeah yep
    yes you yup
"""
_ACKNOWLEDGEMENTS = frozenset(_ACKNOWLEDGEMENT_WORDS.split())


def words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower().replace("’", "'")))


def is_substantive(prompt: str) -> bool:
    """Whether a prompt says what the work is, unlike "yes" or "push it"."""
    return any(word not in _ACKNOWLEDGEMENTS and not word.isdigit() for word in words_of(prompt[:400]))


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` characters, cut between words where it can be."""
    line = " ".join(text[: limit * 8 + 100].split())
    if len(line) <= limit:
        return line
    head = line[: limit - 1]
    at_word = head.rpartition(" ")[0]
    return (at_word if len(at_word) > limit * 0.6 else head).rstrip(" ,;:") + "…"


def sentences(markdown: str) -> list[str]:
    """The sentences and list items of a reply, without its code blocks, tables and emphasis."""
    found: list[str] = []
    for line in _LINK.sub(r"\1", _FENCED_CODE.sub("", markdown)).split("\n"):
        if not _TABLE_OR_RULE.fullmatch(line):
            plain = _LINE_MARKUP.sub("", line).replace("**", "").strip()
            found.extend(part for part in _SENTENCE_END.split(plain) if part)
    return found


def excerpt(markdown: str, limit: int) -> str:
    """As many opening sentences as fit."""
    kept = ""
    for sentence in sentences(markdown[:_LOOK_AT]):
        joint = " " if kept.endswith((".", "!", "?", ":", "。", "！", "？")) else "; "
        longer = f"{kept}{joint}{sentence}" if kept else sentence
        if len(longer) > limit:
            return kept.rstrip(":") if len(kept) > limit // 3 else clip(longer, limit)
        kept = longer
    return kept.rstrip(":") or clip(markdown, limit)


def spread(items: Sequence[_T], most: int) -> list[_T]:
    """The first, the last, and evenly spaced ones between."""
    most = max(most, 2)
    if len(items) <= most:
        return list(items)
    return [items[place * (len(items) - 1) // (most - 1)] for place in range(most)]


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"

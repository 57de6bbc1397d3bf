"""What stays the same when an error occurs again, though its paths, numbers and hashes change."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from backtrail.base.regexes import regex
from backtrail.base.scrub import REDACTED
from backtrail.base.text.terms import STOP_WORDS, folded
from backtrail.features.search.trouble import names_trouble

_MOST_LINES = 5
_LINE_CHARACTERS = 600
# A message with this many words of its own is still the same one with another host, branch or package in it.
_WORDS_THAT_OUTWEIGH_A_NAME = 4
# A longer path spreads a message's words this much further. Beyond that they are only in the same paragraph.
_SPREAD = 20

# A compiler or a shell that names a line has a complaint, whatever its words.
_DIAGNOSTIC = regex(r"\S(?::\d+|\(\d+,\d+\)|: line \d+): \S")
# How programs set out a message, and people do not set out a question.
_PRINTED = regex(r"\S: |\n|\w(?:Error|Exception)\b|\[\w+\]|ERR!| is not (?:a function|defined)")
# Stack frames, advice and the closing lines that any failure has.
_FRAME = regex(
    r"""\s*(?:at\ |File\ "|raise\ |throw\ |hint:|note:|help:|warning:|[$>]\ |\d+\s*\|)
      | .*\bexit(?:ed)?\ (?:with\ )?(?:code|status)\W*\d+\W*$""",
    re.IGNORECASE | re.VERBOSE,
)
_CHANGING = regex(
    r"""(?:^|(?<=\s))(?:-|\S*/)?(?:ba|z|da)?sh:(?:\ line)?(?:\ ?\d+:)?   # which shell said so
      | ^\s*\[[^\]]*\]                                                  # a log's tag or time
      | (?<!\S)\S+\ ->\ \S+ | (?<=\bbranch\ )\S+                        # refs
      | (?<![^\s'"`(=])[^\s'"`(=]*[/\\][^\s'"`)]*                       # paths and addresses
      | (?<![\w.-])[\w.-]+\.\w+(?=[:(]\d)                               # a file before its line number
      | \b(?:0x)?(?=[a-f-]*\d)[\da-f][\da-f-]{6,}\b                     # hashes and ids
      | (?<![^\W_])v?\d[\w.:+-]*                                        # numbers, times and versions
    """,
    re.IGNORECASE | re.VERBOSE,
)
# These say nothing but which file is meant, so its name has to be the same, though its folder need not.
_ABOUT_A_FILE = regex(r"(?i)no such file|permission denied|(?:find|resolve|found):? module|can't resolve")
_FILE_NAME = regex(r"""[/\\]([^\s'"`)(/\\:]+:?)(?=[\s'"`)]|$)""")
_HTTP_STATUS = regex(r"(?i)\b(?:error|status|code|http(?:/[\d.]+)?):? \(?([45]\d\d)\b")
_NAME = regex(r"(?<![\w.-])\w+(?:[.-]\w+)+")
_GENERIC_WORDS = """
    assertion build call checks code command emitted err error errors exception exit exited fail failed
    failure fatal found job last line make npm panic process recent running script status step task test tests
    traceback warning
"""
_GENERIC = frozenset(_GENERIC_WORDS.split()) | STOP_WORDS


class ErrorLine(NamedTuple):
    """Another occurrence has all of `words`, within `reach` words. The more `details` it has, the closer."""

    words: frozenset[str]
    details: frozenset[str]
    reach: int


class Sighting(NamedTuple):
    """`likeness` is 1 where even the details are the same."""

    line: str
    likeness: float


class Signature:
    """The telling lines of a pasted error. It has none if the text only says that something failed."""

    def __init__(self, error: str) -> None:
        lines = [line[:_LINE_CHARACTERS] for line in error.replace(REDACTED, " ").splitlines()]
        messages = [line for line in lines if not _FRAME.match(line)] or lines
        troubled = _telling([line for line in messages if names_trouble(line) or _DIAGNOSTIC.search(line)])
        self.lines = troubled or _telling(messages)

    def find(self, text: str) -> Sighting | None:
        """The first line is usually the cause. Without it, most of the others must be there."""
        closest = [max(_sightings(line, text), key=lambda s: s.likeness, default=None) for line in self.lines]
        seen = [each for each in closest if each]
        if not seen or not (closest[0] or len(seen) > len(closest) / 2):
            return None
        return Sighting(seen[0].line, sum(each.likeness for each in seen) / len(closest))


def looks_like_error(query: str) -> bool:
    """Whether a program printed this, as far as its words and punctuation show."""
    return names_trouble(query) and bool(_PRINTED.search(query.strip()) and Signature(query).lines)


def _telling(lines: list[str]) -> list[ErrorLine]:
    found: dict[frozenset[str], ErrorLine] = {}
    for line in lines:
        read = _read(line)
        if len(read.words) > 1 and read.words - _GENERIC:
            found.setdefault(read.words, read)
        if len(found) == _MOST_LINES:
            break
    return list(found.values())


def _read(line: str) -> ErrorLine:
    steady = _CHANGING.sub(" ", line)
    words = frozenset(folded(_NAME.sub(" ", steady)))
    if len(words - _GENERIC) < _WORDS_THAT_OUTWEIGH_A_NAME:
        words = frozenset(folded(steady))
    words |= frozenset(_HTTP_STATUS.findall(line))
    if _ABOUT_A_FILE.search(line) and (names := _FILE_NAME.findall(line)):
        words |= frozenset(folded(_CHANGING.sub(" ", names[-1])))
    every = folded(line)
    return ErrorLine(words, frozenset(every) - words, len(every) + _SPREAD)


def _sightings(wanted: ErrorLine, text: str) -> Iterator[Sighting]:
    # Splitting every line of a log into words would be slow, so its longest word picks the lines.
    anchor = max((word for word in wanted.words if word.isascii()), key=len, default="")
    if anchor not in text.lower():
        return
    for line in text.split("\n"):
        if (place := line.lower().find(anchor)) >= 0:
            near = line[max(0, place - _LINE_CHARACTERS) : place + _LINE_CHARACTERS].strip()
            words = folded(near)
            if wanted.words.issubset(words) and _stand_together(wanted, words):
                same = len(wanted.details.intersection(words))
                yield Sighting(near, (1 + same) / (1 + len(wanted.details)))


def _stand_together(wanted: ErrorLine, words: list[str]) -> bool:
    starts = (place for place, word in enumerate(words) if word in wanted.words)
    return any(wanted.words.issubset(words[start : start + wanted.reach]) for start in starts)

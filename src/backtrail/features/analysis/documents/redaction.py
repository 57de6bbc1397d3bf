"""Scrubbing that keeps track of positions, so that a quote after a secret still has its own line."""

from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from backtrail.base.scrub import REDACTED, Cleaner, repair


class _Kept(NamedTuple):
    """A stretch of text that scrubbing left alone."""

    before: int
    after: int
    length: int


def clean_keeping_lines(text: str, clean: Cleaner) -> str:
    """A secret of several lines leaves its line breaks behind."""
    text = repair(text)
    cleaned = clean(text)
    if cleaned.count("\n") == text.count("\n"):
        return cleaned
    parts, end = [], 0
    for kept in _kept(text, cleaned):
        parts.append(
            "\n" * text.count("\n", end, kept.before) + cleaned[kept.after : kept.after + kept.length]
        )
        end = kept.before + kept.length
    return REDACTED.join(parts)


def clean_with_offsets(text: str, clean: Cleaner) -> tuple[str, Callable[[int], int]]:
    """The cleaned text, and a function from an old offset to the new one."""
    cleaned = clean(text)
    stretches = _kept(text, cleaned)

    def moved(offset: int) -> int:
        kept = stretches[max(0, bisect_right(stretches, offset, key=lambda item: item.before) - 1)]
        return kept.after + min(offset - kept.before, kept.length)

    return cleaned, moved


def _kept(text: str, cleaned: str) -> list[_Kept]:
    if cleaned == text:
        return [_Kept(0, 0, len(text))]
    parts = cleaned.split(REDACTED)
    stretches, before, after = [], 0, 0
    for number, part in enumerate(parts, 1):
        is_last = number == len(parts) > 1
        before = max(before, len(text) - len(part) if is_last else text.find(part, before))
        stretches.append(_Kept(before, after, len(part)))
        # A secret is at least one character long.
        before += len(part) + 1
        after += len(part) + len(REDACTED)
    return stretches

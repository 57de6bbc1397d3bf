"""Unified diffs, kept as their hunks alone."""

import re

from backtrail.base.regexes import regex

_HUNK = regex(r"^@@", re.MULTILINE)
_CONTEXT_LINES = 3
# Matching lines takes quadratic time, so past this many changed lines all of them count as replaced.
_MOST_MATCHED_LINES = 2000


def hunks_of(patch: str) -> str:
    """One file's diff without its header."""
    first = _HUNK.search(patch)
    return patch[first.start() :].removesuffix("\n") + "\n" if first else ""


def hunks_between(before: str, after: str, first_line: int = 1) -> str:
    from difflib import SequenceMatcher

    old, new = _lines(before), _lines(after)
    # What the two share at their ends needs no matching.
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    head, tail = max(0, head - _CONTEXT_LINES), max(0, tail - _CONTEXT_LINES)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) + len(new) > _MOST_MATCHED_LINES:
        groups = [[("replace", 0, len(old), 0, len(new))]]
    else:
        groups = [
            list(group) for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES)
        ]
    lines = []
    for group in groups:
        start = first_line + head
        old_span = _span(start + group[0][1], group[-1][2] - group[0][1])
        new_span = _span(start + group[0][3], group[-1][4] - group[0][3])
        lines.append(f"@@ -{old_span} +{new_span} @@")
        for action, old_from, old_to, new_from, new_to in group:
            if action == "equal":
                lines += [f" {line}" for line in old[old_from:old_to]]
            else:
                lines += [f"-{line}" for line in old[old_from:old_to]]
                lines += [f"+{line}" for line in new[new_from:new_to]]
    return "".join(f"{line}\n" for line in lines)


def changed_lines(hunks: str, sign: str) -> list[str]:
    """The added lines for "+", and the removed ones for "-"."""
    return [line[1:] for line in hunks.split("\n") if line.startswith(sign)]


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _shared_length(old: list[str], new: list[str]) -> int:
    differing = (place for place, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _span(start: int, length: int) -> str:
    """An empty span is named by the line before it."""
    return f"{start if length else start - 1},{length}"

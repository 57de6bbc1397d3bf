"""Edits for a reader: grouped by file, and each diff as numbered, coloured lines."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby, takewhile
from operator import eq
from typing import NamedTuple

from markupsafe import Markup

from backtrail.base.regexes import regex
from backtrail.base.text.diffs import hunks_of
from backtrail.model import Edit

_HUNK_HEADER = regex(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_TOKEN = regex(r"\w+|\s+|.")
_KINDS = {"+": "added", "-": "removed", "@": "hunk", "\\": "remark"}
# A line that keeps less than this share of its text was replaced rather than changed.
_LEAST_KEPT = 0.4


class FileEdits(NamedTuple):
    path: str
    edits: list[Edit]
    added: int
    removed: int


def by_file(edits: Iterable[Edit]) -> list[FileEdits]:
    """In the order in which the files were first touched."""
    groups: dict[str, list[Edit]] = {}
    for edit in edits:
        groups.setdefault(edit.path, []).append(edit)
    return [
        FileEdits(path, group, sum(edit.added for edit in group), sum(edit.removed for edit in group))
        for path, group in groups.items()
    ]


def render_diff(patch: str) -> Markup:
    """The numbers and signs are attributes, so that copying and finding see only the code."""
    rows = []
    old = new = 0
    for kind, code in _lines(hunks_of(patch)):
        if kind == "hunk" and (header := _HUNK_HEADER.match(code)):
            old, new = int(header[1]), int(header[2])
        number = {"removed": old, "added": new, "same": new}.get(kind, "")
        old, new = old + (kind in ("removed", "same")), new + (kind in ("added", "same"))
        rows.append(f'<span class="{kind}" data-line="{number}">{code}\n</span>')
    return Markup(f'<pre class="diff">{"".join(rows)}</pre>')


def _lines(hunks: str) -> Iterator[tuple[str, str]]:
    """Each line's kind, and its code as HTML."""
    lines = hunks.removesuffix("\n").split("\n")
    for is_change, group in groupby(lines, lambda line: line.startswith(("+", "-"))):
        if is_change:
            yield from _change(list(group))
        else:
            for line in group:
                kind = _KINDS.get(line[:1], "same")
                yield kind, escape(line[1:] if kind == "same" else line)


def _change(lines: list[str]) -> Iterator[tuple[str, str]]:
    removed, added = ([line[1:] for line in lines if line[0] == sign] for sign in "-+")
    if len(removed) == len(added):
        pairs = [_stress_difference(before, after) for before, after in zip(removed, added, strict=True)]
        removed, added = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    else:
        removed, added = list(map(escape, removed)), list(map(escape, added))
    yield from (("removed", code) for code in removed)
    yield from (("added", code) for code in added)


def _stress_difference(before: str, after: str) -> tuple[str, str]:
    """Both lines as HTML, stressing what lies between their shared beginning and end."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    start, end = "".join(old[:head]), "".join(old[len(old) - tail :])
    if len((start + end).strip()) < _LEAST_KEPT * min(len(before.strip()), len(after.strip())):
        return escape(before), escape(after)

    def stressed(line: str) -> str:
        return f"{escape(start)}<em>{escape(line[len(start) : len(line) - len(end)])}</em>{escape(end)}"

    return stressed(before), stressed(after)


def _alike(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))

"""The mark that stands in for a secret."""

from collections.abc import Iterable

REDACTED = "«redacted»"

Span = tuple[int, int]


def redact(text: str, spans: Iterable[Span]) -> str:
    """`spans` are in order and do not overlap."""
    kept, copied_to = [], 0
    for start, end in spans:
        kept += [text[copied_to:start], _mark_for(text[start:end])]
        copied_to = end
    return "".join(kept) + text[copied_to:]


def _mark_for(secret: str) -> str:
    """In a diff every line keeps its sign, so that the hunk still has as many lines as its header says."""
    _, *lines = secret.split("\n")
    if not all(line[:1] in "+- @\\" for line in lines):
        return REDACTED
    return "\n".join([REDACTED, *map(_line_of_diff, lines)])


def _line_of_diff(line: str) -> str:
    if line.startswith("@@ -"):
        return line.partition(" @@")[0] + " @@"
    return line if line.startswith("\\ No newline") or len(line) < 2 else line[0] + REDACTED


def differs_only_in_marks(before: str, after: str) -> bool:
    """Whether they may be one text, scrubbed by different rules."""
    return _fits(before, after) or _fits(after, before)


def _fits(marked: str, text: str) -> bool:
    first, *others = marked.split(REDACTED)
    if not others or not text.startswith(first):
        return False
    if REDACTED in text:  # each may hide what the other shows
        return True
    position = len(first)
    for part in others:
        if (position := text.find(part, position)) < 0:
            return False
        position += len(part)
    return True

"""Checking an answer's [n] marks against what was retrieved, also while it is still being written."""

import re
from typing import NamedTuple

from backtrail.base.regexes import regex
from backtrail.core.llm.protocol import OnText

_CODE = r"```.*?(?:```|\Z)|`[^`\n]*`"
_NUMBERS = r"\d{1,9}(?: ?[-–] ?\d{1,9})?"
_NAME = r"(?:\^|(?i:passages?|sources?) )?"
_MARK = rf"(?P<space> ?)[\[【](?P<numbers>{_NAME}{_NUMBERS}(?:(?:[,;] ?| and ){_NAME}{_NUMBERS})*)[\]】]"
# No passage is number 0, so `argv[0]` is code even without backticks.
_PARTS = regex(rf"{_CODE}|\w\[0\]|{_MARK}", re.DOTALL)
_UNFINISHED = regex(rf"{_CODE}|(?P<open>`[^`\n]*\Z|[\[【][^\[\]【】\n]{{0,80}}\Z)", re.DOTALL)
_LONGEST_RANGE = 20


class Checked(NamedTuple):
    text: str
    cited: list[int]
    dropped: list[int]


def check_citations(text: str, passages: int) -> Checked:
    """Write each mark as [n], and remove those that are not from 1 to `passages`."""
    cited: set[int] = set()
    dropped: set[int] = set()

    def checked(part: re.Match[str]) -> str:
        if not part["numbers"]:
            return part[0]
        numbers = dict.fromkeys(n for span in re.findall(_NUMBERS, part["numbers"]) for n in _expand(span))
        kept = [number for number in numbers if 1 <= number <= passages]
        cited.update(kept)
        dropped.update(numbers.keys() - set(kept))
        return part["space"] + "".join(f"[{number}]" for number in kept) if kept else ""

    return Checked(_PARTS.sub(checked, text).rstrip(), sorted(cited), sorted(dropped))


def _expand(span: str) -> list[int]:
    first, *rest = ends = [int(end) for end in re.findall(r"\d+", span)]
    return list(range(first, rest[0] + 1)) if rest and 0 < rest[0] - first <= _LONGEST_RANGE else ends


class CheckedStream:
    """Holds back each mark until it is whole, so that a false one is never shown."""

    def __init__(self, passages: int, on_text: OnText) -> None:
        self._passages, self._on_text = passages, on_text
        self._received, self._sent = "", 0

    def __call__(self, piece: str) -> None:
        self._received += piece
        unfinished = next((part for part in _UNFINISHED.finditer(self._received) if part["open"]), None)
        self._send(self._received[: unfinished.start() if unfinished else None])

    def finish(self) -> None:
        self._send(self._received)

    def _send(self, text: str) -> None:
        checked = check_citations(text, self._passages).text
        if new := checked[self._sent :]:
            self._sent = len(checked)
            self._on_text(new)

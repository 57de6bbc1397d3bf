"""How rules are run. One pass tells which rules a text needs, and each then looks only where it must.

RE2 does the searching. On the few systems that it has no wheel for, Python's `re` does: that is slower,
but still linear, since every repeat in a trigger is bounded.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from backtrail.base.scrub.marks import Span, redact

try:
    import re2 as re2
except ImportError:
    re2 = None

Locate = Callable[[re.Match[str]], Iterable[Span]]


def whole_secret(match: re.Match[str]) -> Iterator[Span]:
    yield match.span("secret")


class Rule:
    """`pattern` is tried where `trigger` begins, and `locate` gives the secrets that a match leads to.

    In `examples`, which the tests and the benchmark run, `@@` is a random value and `<hex 32>` is 32
    random characters of that alphabet. `harmless` texts must stay as they are.
    """

    def __init__(
        self,
        trigger: str,
        pattern: str,
        locate: Locate = whole_secret,
        *,
        examples: Sequence[str],
        harmless: Sequence[str] = (),
    ) -> None:
        self.trigger, self.examples, self.harmless = trigger, examples, harmless
        self._pattern, self._locate = pattern, locate

    def apply(self, text: str) -> str:
        return redact(text, self._secrets(text))

    def _secrets(self, text: str) -> Iterator[Span]:
        # One byte for each character, so that the trigger's offsets fit the text.
        narrow, position, done = text.encode("ascii", "replace"), 0, 0
        while found := self._finder.search(narrow, position):
            # Never going back is what keeps the time linear.
            begins, position = found.span()
            if match := self._compiled.match(text, begins):
                position = max(position, match.end())
                for start, end in self._locate(match):
                    yield max(start, done), end
                    position, done = max(position, end), end

    @cached_property
    def _finder(self) -> Any:
        return re2.compile(_unbounded(self.trigger)) if re2 else re.compile(self.trigger.encode())

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._pattern, re.ASCII)


class Triggers:
    """Finds which of many expressions occur in a text."""

    def __init__(self, expressions: Sequence[str]) -> None:
        self._all = list(range(len(expressions)))
        self._set = None
        if re2:
            options = re2.Options()
            options.max_mem = 32 << 20
            self._set = re2.Set.SearchSet(options)
            for expression in (*expressions, ""):
                self._set.Add(_unbounded(expression))
            self._set.Compile()

    def in_text(self, text: str) -> list[int]:
        """Their numbers, in order. If that cannot be told, all of them."""
        try:
            found = self._set.Match(text.encode()) if self._set else None
        except UnicodeEncodeError:
            found = None
        # The empty expression, which is the last, always matches unless the pass failed.
        return sorted(found)[:-1] if found else self._all


def _unbounded(trigger: str) -> bytes:
    """RE2 needs no upper bounds, and counting would multiply its states."""
    return re.sub(r"\{0,\d+\}", "*", re.sub(r"\{1,\d+\}", "+", trigger)).encode()

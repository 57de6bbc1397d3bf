"""The user's `redact` patterns, each run by an engine that needs no more than linear time for it."""

import math
import re
from collections.abc import Iterator
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from backtrail.base.regexes import regex
from backtrail.base.scrub.marks import REDACTED, Span, redact
from backtrail.errors import InputError

# How many ways Python's engine may have to try at one place in a text.
_MOST_WAYS = 5000
_CLASS_OR_ESCAPE = regex(r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.")
# In RE2, these know only ASCII.
_IN_ANY_SCRIPT = {r"\w": r"\pL\pN_", r"\d": r"\p{Nd}", r"\s": r"\s\pZ"}


class OwnPattern:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        is_quick = _ways(_parser.parse(pattern), is_last=True) <= _MOST_WAYS
        self._compiled = re.compile(pattern) if is_quick else _compile_with_re2(pattern)

    def apply(self, text: str) -> str:
        return REDACTED.join(redact(part, self._spans(part)) for part in text.split(REDACTED))

    def matches(self, text: str) -> Iterator[str]:
        return (part[start:end] for part in text.split(REDACTED) for start, end in self._spans(part))

    def _spans(self, text: str) -> Iterator[Span]:
        return (match.span() for match in self._compiled.finditer(text) if match[0])


def _ways(sequence: Any, *, is_last: bool) -> float:
    """An upper bound on backtracking. What `is_last` has nothing after it that could fail."""
    total = 1.0
    for operator, argument in reversed(list(sequence)):
        kind = str(operator)
        if kind.endswith("_REPEAT"):
            least, most, body = argument
            each = _ways(body, is_last=False)
            if is_last:
                total *= each ** min(least + 1, 20)
            elif most == _parser.MAXREPEAT:
                return math.inf
            else:
                total *= (most - least + 1) * each ** min(most, 20)
            is_last = is_last and least == 0
        else:
            if kind == "BRANCH":
                total *= sum(_ways(choice, is_last=is_last) for choice in argument[1])
            elif kind in ("SUBPATTERN", "ASSERT", "ASSERT_NOT"):
                total *= _ways(argument[-1], is_last=is_last and kind == "SUBPATTERN")
            elif kind in ("ATOMIC_GROUP", "GROUPREF_EXISTS"):
                return math.inf
            is_last = False
        if total > _MOST_WAYS:
            return math.inf
    return total


def _compile_with_re2(pattern: str) -> Any:
    from backtrail.base.scrub.engine import re2

    refusal = InputError(
        f"The redact pattern {pattern!r} could take very long on some texts. "
        "Give its repeats small limits, such as {1,40} in place of +, and put none inside another."
    )
    if not re2:
        raise refusal
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(_CLASS_OR_ESCAPE.sub(_for_any_script, pattern), options)
    except re2.error:
        raise refusal from None


def _for_any_script(match: re.Match[str]) -> str:
    if match[0] in _IN_ANY_SCRIPT:
        return f"[{_IN_ANY_SCRIPT[match[0]]}]"
    return re.sub(r"\\.", lambda escape: _IN_ANY_SCRIPT.get(escape[0], escape[0]), match[0])

"""Applies the rules. One linear RE2 pass tells which of them a text needs at all."""

import re
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from typing import Any

REDACTED = "«redacted»"
# Raise this when a rule catches more: stored text is then scrubbed again.
VERSION = 1

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-~]"
)
# Control characters, and the direction overrides that can disguise a command.
_CONTROL_CLASS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]"
_CONTROL = re.compile(_CONTROL_CLASS)
# No rule changes these. Most queries and tool names are such, and then the rules need not even load.
PLAIN_WORDS = re.compile(r"[A-Za-z][a-z]{0,15}(?: [A-Za-z][a-z]{0,15}){0,15}\??")
_NEEDS_REPAIR, _FIRST_RULE = 1, 2


def repair(text: str) -> str:
    """Make text safe to encode and to print on a terminal."""
    text = _SURROGATE.sub("\ufffd", text)
    if not _CONTROL.search(text):
        return text
    text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROL.sub("", text)


class Cleaner:
    """Call it on any text on its way to the store, a page, a terminal or a model, before cutting it."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self._compiled = [re.compile(pattern) for pattern in self.patterns]

    @property
    def version(self) -> str:
        """Changes with the rules and the user's patterns, which it hashes because they may be secrets."""
        return f"{VERSION}.{sha256(repr(sorted(self.patterns)).encode()).hexdigest()[:16]}"

    def __call__(self, text: str) -> str:
        return self._clean(text, guess=True)

    def path(self, text: str) -> str:
        """Clean a path or id. Random-looking names stay, since the value must still work."""
        return self._clean(text, guess=False)

    def optional(self, text: str | None) -> str | None:
        return self(text) if text else None

    def deep(self, value: Any) -> Any:
        """Clean every string in nested lists and dicts."""
        if isinstance(value, str):
            return self(value)
        if isinstance(value, dict):
            return {self.deep(key): self.deep(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.deep(item) for item in value]
        return value

    def _clean(self, text: str, *, guess: bool) -> str:
        if not self._compiled and PLAIN_WORDS.fullmatch(text):
            return text
        triggered = _triggered(text)
        if len(triggered) == 1 and not self._compiled:
            return text
        from backtrail.base.scrub.rules import RULES

        if _NEEDS_REPAIR in triggered:
            # A colour code in the middle of a key would hide it from the rules.
            text = repair(text)
            triggered = _triggered(text)
        for pattern in self._compiled:
            text = _redact_outside_marks(pattern, text)
        for number in triggered:
            if number >= _FIRST_RULE and (guess or not RULES[number - _FIRST_RULE].is_guess):
                text = RULES[number - _FIRST_RULE].apply(text)
        return text


def _redact_outside_marks(pattern: re.Pattern[str], text: str) -> str:
    return REDACTED.join(
        pattern.sub(lambda match: REDACTED if match[0] else "", part) for part in text.split(REDACTED)
    )


def _triggered(text: str) -> list[int]:
    triggers, total = _triggers()
    try:
        found = triggers.Match(text.encode())
    except UnicodeEncodeError:
        found = None
    # The empty pattern always matches, so no result means that the pass failed: then try everything.
    return sorted(found) if found else list(range(total))


@cache
def _triggers() -> tuple[Any, int]:
    import re2

    from backtrail.base.scrub.rules import RULES

    options = re2.Options()
    options.max_mem = 16 << 20
    triggers = re2.Set.SearchSet(options)
    patterns = ["", _CONTROL_CLASS, *(rule.trigger for rule in RULES)]
    for pattern in patterns:
        triggers.Add(pattern.encode())
    triggers.Compile()
    return triggers, len(patterns)

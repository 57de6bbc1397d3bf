"""Repairs a text, and applies the built-in rules and the user's patterns to it."""

from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from backtrail.base.regexes import regex
from backtrail.base.scrub.own_patterns import OwnPattern

if TYPE_CHECKING:
    from backtrail.base.scrub.engine import Triggers

# Raise this when a rule catches more: stored text is then scrubbed again.
VERSION = 2

_SURROGATE = regex("[\ud800-\udfff]")
_ESCAPE_SEQUENCE = regex(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-~]"
)
# Control characters, and the direction overrides that can disguise a command.
_CONTROL_CLASS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]"
_CONTROL = regex(_CONTROL_CLASS)
# No rule changes these. Most queries and tool names are such, and then the rules need not even load.
PLAIN_WORDS = regex(r"[A-Za-z][a-z]{0,15}(?: [A-Za-z][a-z]{0,15}){0,15}\??")
_NEEDS_REPAIR, _FIRST_RULE = 0, 1


def repair(text: str) -> str:
    """Make text safe to encode and to print on a terminal."""
    text = _SURROGATE.sub("\ufffd", text)
    if not _CONTROL.search(text):
        return text
    text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n")
    is_diff = text.startswith("@@ -")  # it must not gain lines
    return _CONTROL.sub("", text if is_diff else text.replace("\r", "\n"))


class Cleaner:
    """Call it on any text on its way to the store, a page, a terminal or a model, before cutting it."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self.own = [OwnPattern(pattern) for pattern in self.patterns]

    @property
    def version(self) -> str:
        """Changes with the rules and the user's patterns, which it hashes because they may be secrets."""
        return f"{VERSION}.{sha256(repr(sorted(self.patterns)).encode()).hexdigest()[:16]}"

    def has_patterns_of(self, version: str | None) -> bool:
        return self.version.partition(".")[2] == (version or "").partition(".")[2]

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
        if not self.own and PLAIN_WORDS.fullmatch(text):
            return text
        from backtrail.base.scrub.rules import GUESSES, LABELLED

        triggered = _triggers().in_text(text)
        if _NEEDS_REPAIR in triggered:
            # A colour code in the middle of a key would hide it from the rules.
            text = repair(text)
            triggered = _triggers().in_text(text)
        for number in triggered:
            if number >= _FIRST_RULE:
                text = LABELLED[number - _FIRST_RULE].apply(text)
        for rule in GUESSES if guess else ():
            text = rule.apply(text)
        # These come last: one that took part of a key, or of its label, would hide the rest from the rules.
        for pattern in self.own:
            text = pattern.apply(text)
        return text


@cache
def _triggers() -> "Triggers":
    from backtrail.base.scrub.engine import Triggers
    from backtrail.base.scrub.rules import LABELLED

    return Triggers([_CONTROL_CLASS, *(rule.trigger for rule in LABELLED)])

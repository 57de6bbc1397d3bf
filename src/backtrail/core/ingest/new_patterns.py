"""A new `redact` pattern is tried out before it touches the archive, since a typo could shred it."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import islice

from backtrail.base.regexes import regex
from backtrail.base.scrub import Cleaner
from backtrail.base.scrub.own_patterns import OwnPattern
from backtrail.base.text.prose import clip
from backtrail.errors import InputError
from backtrail.store import rescrub
from backtrail.store.database import Store

_ACCEPTED = "upkeep.patterns"
_EXAMPLES = 3
_LETTERS = regex(r"[^\W\d_]+")
_CLASS_OR_ESCAPE = regex(r"\[(?:\\.|[^\]\\])*\]|\\.")
_ORDINARY = (
    "Why does the quick job fail, and can you explain what we should do next? I have just looked: it is "
    "not in that file. There are 12 of them, so this will be done by 10:30.\n"
    "def main(args):\n    return 0  # see src/app.py, line 7\n"
)


def refuse_destructive(store: Store, clean: Cleaner) -> None:
    """Raise if a pattern that is new to this store would erase ordinary text."""
    if not clean.own or clean.has_patterns_of(store.meta("scrubber")):
        return
    accepted = (store.meta(_ACCEPTED) or "").split()
    for pattern in clean.own:
        if _name(pattern.pattern) in accepted:
            continue
        stored = (
            text
            for text in rescrub.texts(store)
            if any(_is_ordinary(each, pattern) for each in pattern.matches(text))
        )
        if examples := _examples(pattern, stored) or _examples(pattern, _ORDINARY.split("\n")):
            raise InputError(
                f"The redact pattern {pattern.pattern!r} erases ordinary text: {'; '.join(examples)}. "
                "Where the store has the only copy of a session, that text would be lost for good, so "
                "nothing was changed. Correct the pattern, or run `backtrail index --confirm-redact`."
            )


def accept(store: Store, clean: Cleaner) -> None:
    """Only hashes are kept, because a pattern may be a secret."""
    store.set_meta(_ACCEPTED, " ".join(map(_name, clean.patterns)))


def _name(pattern: str) -> str:
    return sha256(ascii(pattern).encode()).hexdigest()[:16]


def _is_ordinary(erased: str, pattern: OwnPattern) -> bool:
    """A scrap, a plain word or a run of words, which the pattern does not spell out."""
    named = _LETTERS.findall(_CLASS_OR_ESCAPE.sub(" ", pattern.pattern).casefold())
    if erased.casefold() in pattern.pattern.replace("\\", "").casefold() and len(erased) > 3:
        return False
    if len(erased) <= 3:
        return erased.casefold() not in named
    unnamed = [
        word
        for word in (word.strip(".,:;?!") for word in erased.split())
        if word.isalpha() and word[1:] == word[1:].lower()
        if not any(name in word.casefold() for name in named if len(name) > 2)
    ]
    return len(unnamed) >= min(3, len(erased.split())) if unnamed else erased.isspace()


def _examples(pattern: OwnPattern, texts: Iterable[str]) -> list[str]:
    def changes() -> Iterator[str]:
        for text in texts:
            if line := next((line for line in text.split("\n") if pattern.apply(line) != line), None):
                start = max(0, line.find(next(pattern.matches(line))) - 20)
                yield f"“{clip(line[start:], 50)}” becomes “{clip(pattern.apply(line)[start:], 70)}”"
            elif pattern.apply(text) != text:
                yield f"“{clip(text, 50)}” becomes “{clip(pattern.apply(text), 70)}”"

    return list(islice(changes(), _EXAMPLES))

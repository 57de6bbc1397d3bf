"""Whether a text says that something went wrong. Every search asks, so there is no pattern to compile."""

from backtrail.base.text.terms import words

_PHRASE_LIST = """
    fail, failed, failure, fails, fatal, panic, panicked, denied, refused, rejected, undefined, unable,
    cannot, can t, couldn t, could not, not found, no such, invalid, unexpected, unknown, timed out, not a,
    not defined, not supported, not permitted, not allowed, segmentation fault, exceeded, expired, conflict,
    npm err
"""
_PHRASES = [f" {phrase.strip()} " for phrase in _PHRASE_LIST.split(",")]
# These also end a class's name, as in KeyError.
_ENDINGS = ["error ", "exception "]
_SHORTEST_ERRNO = 5


def names_trouble(text: str) -> bool:
    found = words(text)
    spaced = f" {' '.join(found).lower()} "
    return any(each in spaced for each in _PHRASES + _ENDINGS) or any(_is_errno(w, text) for w in found)


def _is_errno(word: str, text: str) -> bool:
    """As in `ENOENT: ...`."""
    return len(word) >= _SHORTEST_ERRNO and word[0] == "E" and word.isupper() and f"{word}:" in text

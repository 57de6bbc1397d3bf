"""What a word that the index lacks may have been meant as."""

from collections.abc import Iterator
from string import ascii_lowercase

from backtrail.base.regexes import regex

SHORTEST_TYPO = 5
_LONGEST_TYPO = 24
# Stemming removes these, so a word typed partway into one is no prefix of its own stem.
_ENDING_LIST = """
    ation ations ization izing ized izer ating ated ator ative ing ying ies ied ed ment ness ity ability able
    ible ance ence ency ent ant ive ion ical ally ful ous
"""
_ENDINGS = _ENDING_LIST.split()
_TWIN = regex(r"([a-z]+[aeo])(i|y|yment)")
_SHORTEST_ROOT = 3
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_SOUND_ALIKE = ("aeiouy", "cksz", "cst", "bp", "dt", "fv", "gj", "lr", "vw")


def twin(stem: str) -> str | None:
    """The stemmer keeps `deploy` (deploi) apart from `deployment` (deploy). Each gives the other."""
    if ending := _TWIN.fullmatch(stem):
        return ending[1] + ("yment" if ending[2] == "i" else "y")
    return None


def completions(word: str) -> Iterator[str]:
    """`migrati` gives `migration`."""
    for ending in _ENDINGS:
        for typed in range(1, len(ending)):
            if word.endswith(ending[:typed]) and len(word) - typed >= _SHORTEST_ROOT:
                yield word + ending[typed:]


def corrections(word: str) -> Iterator[str]:
    """Words one slip away. The first letter is seldom the wrong one, so it may only be swapped."""
    if not (SHORTEST_TYPO <= len(word) <= _LONGEST_TYPO and word.isascii() and word.isalpha()):
        return
    yield word[1] + word[0] + word[2:]
    for place in range(1, len(word) + 1):
        head, tail = word[:place], word[place:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail
        for letter in _mistaken_for(tail[0]) if tail else ():
            yield head + letter + tail[1:]


def _mistaken_for(letter: str) -> set[str]:
    """The keys around it, and the letters that sound like it."""
    row = next(number for number, keys in enumerate(_KEYBOARD) if letter in keys)
    column = _KEYBOARD[row].index(letter)
    around = (keys[max(0, column - 1) : column + 2] for keys in _KEYBOARD[max(0, row - 1) : row + 2])
    return set("".join([*around, *(group for group in _SOUND_ALIKE if letter in group)]))

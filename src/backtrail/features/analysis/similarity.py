"""Which short texts are about the same thing, by the uncommon words that they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from backtrail.base.regexes import regex

_WORD = regex(r"[\u2e80-\u9fff]+|[^\W_]+")
_COMMON_WORDS = """
    a about after agree agreed all also an and any are as at be been but by can could decide decided did do
    for from go going had has have he her his how i if in is it its just let ll me my now of on or our re s
    she should so t team that the their them then there they this to uh um up us use ve was we were what when
    which who why will with would you
"""
_COMMON = frozenset(_COMMON_WORDS.split())
_STEM_LENGTH = 6
# A word that nearly every text holds must not make the work quadratic.
_LATEST_USES = 200


def terms(text: str) -> frozenset[str]:
    found: set[str] = set()
    for word in _WORD.findall(text.casefold()):
        if "\u2e80" <= word[0] <= "\u9fff":
            found.update(word[index : index + 2] for index in range(max(1, len(word) - 1)))
        elif word not in _COMMON:
            found.add(word if word.isdigit() else word.removesuffix("s")[:_STEM_LENGTH])
    return frozenset(found)


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / len(first | second) if first or second else 1.0


def covers(text: str, subject: str) -> bool:
    """Whether a text has most of the subject's words."""
    wanted = terms(subject)
    return len(wanted & terms(text)) * 2 > len(wanted)


def earlier_relatives(texts: Sequence[str], most: int, least_score: float) -> Iterator[list[int]]:
    """For each text, the indexes of the closest ones before it, by cosine over rarity-weighted words."""
    all_terms = [terms(text) for text in texts]
    uses = Counter(term for found in all_terms for term in found)
    weight = {term: math.log(1 + len(texts) / times) ** 2 for term, times in uses.items()}
    lengths = [math.sqrt(math.fsum(weight[term] for term in found)) or 1.0 for found in all_terms]
    seen: defaultdict[str, list[int]] = defaultdict(list)
    for index, found in enumerate(all_terms):
        scores: defaultdict[int, float] = defaultdict(float)
        # In a fixed order, so that a repeated run asks the same questions and finds them in the cache.
        for term in sorted(found):
            for earlier in seen[term][-_LATEST_USES:]:
                scores[earlier] += weight[term] / (lengths[index] * lengths[earlier])
            seen[term].append(index)
        closest = sorted(scores, key=lambda earlier: (-scores[earlier], -earlier))[:most]
        yield sorted(earlier for earlier in closest if scores[earlier] >= least_score)

"""Tags: one spelling for each, and at most eight on a note."""

from collections.abc import Collection, Iterable

from backtrail.base.regexes import regex

KIND_TAGS = ("idea", "decision", "preference", "session-handoff")
MAX_TAGS = 8
MAX_TAG_LENGTH = 40

_SEPARATORS = regex(r"[\W_]+")


def hyphenate(text: str) -> str:
    return _SEPARATORS.sub("-", text.casefold()).strip("-")


def normalise_tag(tag: str) -> str:
    return hyphenate(tag)[:MAX_TAG_LENGTH].rstrip("-")


def distinct_tags(tags: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(normalise_tag, tags))))


def tag_problems(given: Collection[object]) -> list[str]:
    """What normalising these tags loses, as parts of a sentence."""
    texts = [tag for tag in given if isinstance(tag, str)]
    found = {
        "blank or invalid tags were removed": len(texts) < len(given) or not all(map(hyphenate, texts)),
        f"long tags were shortened to {MAX_TAG_LENGTH} characters": any(
            len(hyphenate(tag)) > MAX_TAG_LENGTH for tag in texts
        ),
        f"only the first {MAX_TAGS} tags were kept": len(distinct_tags(texts)) > MAX_TAGS,
    }
    return [problem for problem, applies in found.items() if applies]


def has_all(tags: Collection[str], wanted: Collection[str]) -> bool:
    """No filter admits every note; a filter of nothing but punctuation admits none."""
    required = distinct_tags(wanted)
    return not wanted or (bool(required) and all(tag in tags for tag in required))


def matching_tags(tags: Iterable[str], query: str) -> list[str]:
    """The tags that share a word with the query."""
    words = set(hyphenate(query).split("-"))
    return [tag for tag in tags if words.intersection(tag.split("-"))]

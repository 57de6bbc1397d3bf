"""Telling `Ana Ruiz: ...` from `Note: ...`, `https:` and `10:30`."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from backtrail.base.regexes import regex

_PREFIX = regex(r"(?:>> ?|[-–*] )?(?P<name>[^:：]{1,80}?) ?(?::(?: |$|(?=[A-Z][a-z’']))|： ?)")
_ASIDE = regex(r" ?(?:\([^()]*\)|\[[^\[\]]*\])")
_NOT_IN_A_NAME = regex(r"""[!?;=<>{}"“”*#`«。！？，、]|^[-+•|/]|^\d+[.)] """)
_PHONE_NUMBER = regex(r"\+?[\d* ()-]{9,20}")
_MOST_WORDS = 6
_LONGEST_CASELESS_WORD = 12

_LABEL_WORDS = """
    absent action actions address agenda agreed ai answer apologies assignee attachments attendance
    attendees author background bcc blocker blockers budget caution cc conclusion context cost created date
    datum deadline deadlines decided decision decisions description details due duration e.g edit end error
    example examples fecha file fixme follow-up format from fyi goal goals http https i.e id idea important
    info invited issue issues item items kind language link links location meeting minutes motion nb next
    note notes objective option outcome owner owners participant participants place plan present priority
    problem project proposal proposed ps purpose question questions rationale re reason recap recorded
    recording reminder resolution resolved result results risk risks room scope solution source speakers
    start status step steps subject summary tags task tasks teilnehmer time timeline tip title tl;dr to todo
    topic topics total transcript type update updated updates url venue version vote warning when where why
    monday tuesday wednesday thursday friday saturday sunday first second third finally however
    password secret token 日期 日付 时间 会议 备注 дата
"""
_SENTENCE_WORDS = """
    about and are as at be but by can for from has have here here's i i'll i'm if in is it it's let's like my
    not of ok okay on one our said says so that that's the there there's they thing this to two was we we'll
    we're well were what which will with would yes you
"""
LABELS = frozenset(_LABEL_WORDS.split())
_SENTENCE = frozenset(_SENTENCE_WORDS.split())
_PARTICLES = frozenset(
    ["al", "bin", "da", "de", "del", "den", "der", "di", "du", "la", "le", "van", "von", "y"]
)


def split_prefix(line: str) -> tuple[str, str] | None:
    """What stands before a colon, and the rest. It need not be a name."""
    found = _PREFIX.match(line)
    if not found:
        return None
    return unbracketed(found["name"].strip()), line[found.end() :]


def unbracketed(name: str) -> str:
    is_wrapped = name[:1] + name[-1:] in ("[]", "()") and name[0] not in name[1:]
    return name[1:-1].strip() if is_wrapped else name


@lru_cache(maxsize=4096)
def could_be_name(name: str) -> bool:
    """True for "iPhone (2)" too: where a format says that a name stands here, almost anything is one."""
    if _PHONE_NUMBER.fullmatch(name):
        return not re.fullmatch(r"\d{4}-\d\d-\d\d.*", name)
    words = _words(name)
    if not 0 < len(words) <= _MOST_WORDS or _NOT_IN_A_NAME.search(name) or not any(map(str.isalpha, name)):
        return False
    named = [word for word in words if any(map(str.isalpha, word)) and len(word) > 1]
    if named and all(word.lower().rstrip(".") in LABELS for word in named):
        # Ai is a given name; AI stands for an action item.
        return name == "Ai"
    if _is_capitalised(words):
        return all(len(word) <= _LONGEST_CASELESS_WORD or word.lower() != word.upper() for word in words)
    return len(words) <= 3 and not any(word.lower() in _SENTENCE | LABELS for word in words)


def looks_like_name(name: str) -> bool:
    return could_be_name(name) and _is_capitalised(_words(name))


def find_speakers(lines: Sequence[str]) -> set[str]:
    """The prefixes that are speakers, judged by their shape and by how the whole document uses prefixes."""
    prefixes = [split_prefix(line) for line in lines]
    counts = Counter(found[0] for found in prefixes if found and could_be_name(found[0]))
    recurring = {name for name, times in counts.items() if times > 1}
    named = [index for index, found in enumerate(prefixes) if found and found[0] in counts]
    # `- Hosting: our own` is a point in the minutes.
    if not recurring and all(lines[index].startswith(("- ", "* ")) for index in named):
        return set()
    if len(named) > 1 and not any(line.endswith((".", "。")) for line in lines[: named[0]]):
        prefixes = prefixes[named[0] :]  # what comes before is a header
    labels = sum(1 for found in prefixes if found and found[0] not in counts)
    mostly_speech = counts.total() * 2 >= len(prefixes) - labels
    is_dialogue = mostly_speech or len(recurring) > 1

    def is_speaker(name: str) -> bool:
        if looks_like_name(name):
            return is_dialogue or name in recurring or (len(counts) > 1 and len(_words(name)) > 1)
        is_handle = name.islower() or not name[0].isupper()
        return is_dialogue and (name in recurring or (mostly_speech and is_handle))

    return set(filter(is_speaker, counts))


def _words(name: str) -> list[str]:
    return _ASIDE.sub("", name).replace(",", " ").split()


def _is_capitalised(words: list[str]) -> bool:
    def fits(word: str) -> bool:
        return not word[0].islower() or not word.islower()

    return fits(words[-1]) and all(fits(word) or word in _PARTICLES or word == "of" for word in words[:-1])

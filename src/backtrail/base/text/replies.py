"""What an agent's reply comes to: its outcome in whole sentences, and what it asks of the user."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from backtrail.base.regexes import regex
from backtrail.base.text.prose import SENTENCE_ENDS, clip, excerpt, sentences, words_of

_LOOK_AT = 6000
_FENCE = regex(r" *(?:```|~~~)")
_HEADING = regex(r" *(?:#{1,6} +.*|\*\*[^*]{1,60}(?<![.!?:])\*\*|[-*_=]{3,}|`?[★─].*──.*) *")
_ITEM = regex(r" *(?:[-*+•] |\d{1,3}[.)] |\**(?:Option )?\(?[A-Ea-e1-9][.):]\** )| {2,}\S")
_POINTS_AHEAD = regex(
    r"(?i)\b(?:here(?:['’]s| is| are)|following|follows|below|these|summary|like this|like so)\b"
    r"|\b(?:is|are|was|were|be|as|to|with|for|at|in|of|on|by|from|that|like|via|and|says?|shows?|use|run"
    r"|includes?|now|has|have|would|should|will|can|means?|because|but|so)$"
)
_DEPENDS_ON_THE_REST = regex(r"(?i)(?:if|when|once|for|to|after|before|in case)\b[^,]*$")
_SHORTEST_STATEMENT = 5
_ADDRESSES_USER = regex(
    r"(?i)\b(?:you|your|want|shall|(?:should|can|may|do) (?:I|we)|which|prefer|agree|proceed|ready|okay|ok"
    r"|(?:looks?|sounds?) (?:good|right)|does (?:that|this))\b"
)
_OFFERS_CHOICES = regex(r"(?i)\b(?:want me to|like me to|(?:shall|should) (?:I|we)|do you want to):$")
# A question made of these alone means nothing without the sentence before it.
_FILLER = words_of("""
    a ahead and apply change continue do does go good i it land like look looks make me now ok okay one or
    proceed right sense shall should so sound sounds that the them these this those thoughts to want we which
    with work would you fix
""")
_MOST_SENTENCES_AFTER = 3
_ANNOUNCES = regex(r"(?i)(?:now,? |next,? )?(?:let me(?! know)|I['’]ll|I['’]m going to)\b")
_LEFT_OPEN = regex(
    r"(?im)^[ #*-]*(?P<lead>(?:still (?:open|to do)|what(?:['’]s| is) left|left to do|not (?:yet )?done"
    r"|(?:remaining|outstanding|open) (?:issue|item|step|task|work)s?"
    r"|(?:deferred|remaining|next steps?|follow-?ups?|to-?do)(?=[ *]*(?::|$)))"
    r"\b[^:\n]{0,60}?)[ *]*(?::[ *]*|$)"
)
_AFTER_CONJUNCTION = regex(r"(,|\b(?:or|and));")
_NOTHING = regex(r"(?i)\W*(?:none|nothing|n/a)\b")


class _Block(NamedTuple):
    kind: Literal["prose", "list", "code"]
    parts: list[str]


def gist(reply: str, limit: int) -> str:
    """As many opening sentences as fit. A lead-in comes with its list or code, or not at all."""
    blocks = list(_blocks(reply[:_LOOK_AT]))
    kept = ""
    for statement in _statements(blocks, limit):
        longer = f"{kept} {statement}".lstrip()
        if len(longer) > limit:
            return kept if len(kept) > limit // 5 else clip(longer, limit)
        kept = longer
    return kept or clip(blocks[0].parts[0].rstrip(":") if blocks else reply, limit)


def closing_question(reply: str) -> str | None:
    """The question that a reply leaves with the user. A bare "Want me to?" comes with what it offers."""
    blocks = list(_blocks(_ending(reply)))
    choices: list[str] = []
    said: list[str] = []
    for block in blocks[-3:]:
        if block.kind == "prose":
            said, choices = said + block.parts, []
        elif block.kind == "list" and block is blocks[-1]:
            choices = block.parts
        else:
            said = []
    if said and choices and _OFFERS_CHOICES.search(said[-1]):
        return said[-1] + " " + _AFTER_CONJUNCTION.sub(r"\1", "; ".join(choices))
    for after, sentence in enumerate(reversed(said[-_MOST_SENTENCES_AFTER - 1 :])):
        # One that the reply goes on from may be rhetorical.
        if _is_question(sentence) and (not after or _ADDRESSES_USER.search(sentence)):
            before = said[: -after - 1]
            leans = words_of(sentence) <= _FILLER or sentence.startswith(("Or ", "Or,", "And ", "If so"))
            return " ".join([*_offer(before), sentence]) if leans else sentence
    asked = [choice for choice in choices[-1:] if _is_question(choice) and _ADDRESSES_USER.search(choice)]
    return asked[0] if asked else None


def left_open(reply: str, limit: int) -> str | None:
    """What a reply says is still to do, under a heading or lead-in such as "Still open:"."""
    ending = re.sub(r"(?ms)^ *```.*?^ *```", "", _ending(reply))
    found = _LEFT_OPEN.search(ending)
    rest = ending[found.end() :].strip() if found else ""
    return f"{found['lead']}: {gist(rest, limit)}" if found and rest and not _NOTHING.match(rest) else None


def only_announces(reply: str) -> bool:
    """Whether it is what an agent says on its way to a call, such as "Let me run the tests"."""
    said = sentences(reply[:_LOOK_AT])
    return 0 < len(said) <= 3 and (said[-1].endswith(":") or _ANNOUNCES.match(said[-1]) is not None)


def _is_question(sentence: str) -> bool:
    return sentence.rstrip("*_) ").endswith(("?", "？"))


def _offer(before: list[str]) -> list[str]:
    """The sentence before a question, or two if that one only refers back."""
    refers_back = before and re.match(r"(?:It|That|This|Doesn|But)\b", before[-1])
    return [sentence for sentence in before[-2 if refers_back else -1 :] if not sentence.endswith(":")]


def _ending(reply: str) -> str:
    """The cut may fall inside a code block, which is then opened again."""
    is_in_code = len(re.findall(r"(?m)^ *(?:```|~~~)", reply[:-_LOOK_AT])) % 2
    return "```\n" * is_in_code + reply[-_LOOK_AT:]


def _blocks(markdown: str) -> Iterator[_Block]:
    """Prose holds sentences, a list its items and code its lines. A table counts as code."""
    block: _Block | None = None
    is_in_code = False
    for line in markdown.split("\n"):
        kind: Literal["prose", "list", "code"]
        if _FENCE.match(line):
            is_in_code = not is_in_code
            continue
        if not line.strip() or (not is_in_code and _HEADING.fullmatch(line)):
            continue
        if is_in_code or line.lstrip().startswith("|"):
            kind, parts = "code", [line.strip()]
        elif _ITEM.match(line):
            kind, parts = "list", [" ".join(sentences(line))]
        else:
            kind, parts = "prose", sentences(line)
        if block and block.kind != kind:
            yield block
            block = None
        if any(parts):
            block = block or _Block(kind, [])
            block.parts.extend(parts)
    if block:
        yield block


def _statements(blocks: list[_Block], limit: int) -> Iterator[str]:
    has_spoken = False
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.kind == "list" and not has_spoken:
            yield _first_items(block.parts, int(limit * (0.95 if block is blocks[0] else 0.6)))
            return
        for sentence in block.parts if block.kind == "prose" else ():
            if not sentence.endswith(":"):
                has_spoken |= len(sentence.split()) >= _SHORTEST_STATEMENT
                yield _ended(sentence)
            elif whole := _with_its_sequel(
                sentence, following if sentence is block.parts[-1] else None, limit
            ):
                has_spoken = True
                yield _ended(whole)
            elif _stands_alone(bare := sentence.rstrip(": ")):
                yield _ended(bare)
        # What comes after a list or code may lean on it.
        if has_spoken and following:
            return


def _first_items(items: list[str], room: int) -> str:
    """The cut is marked, since what passed may be listed before what failed."""
    said = [_ended(item) for item in items if not item.endswith(":")] or items
    kept = excerpt(said[0], room)
    for item in said[1:]:
        if len(kept) + len(item) >= room:
            return f"{kept} […]"
        kept += f" {item}"
    return kept


def _stands_alone(lead: str) -> bool:
    is_long_enough = len(lead.split()) >= _SHORTEST_STATEMENT
    return is_long_enough and not _POINTS_AHEAD.search(lead) and not _DEPENDS_ON_THE_REST.match(lead)


def _with_its_sequel(lead: str, following: _Block | None, limit: int) -> str:
    """A line that ends in a colon with the list or code that it leads into, if that is short."""
    if following and following.kind == "code" and len(following.parts) == 1:
        return f"{lead.rstrip(': ')} `{following.parts[0].replace('`', '')}`"
    if following and following.kind == "list":
        whole = f"{lead} {'; '.join(item.rstrip('.') for item in following.parts)}"
        if len(whole) < limit * 0.7 and not any(item.endswith(":") for item in following.parts):
            return whole
    return ""


def _ended(sentence: str) -> str:
    return sentence if sentence.rstrip("\"')”*_").endswith(SENTENCE_ENDS) else f"{sentence}."

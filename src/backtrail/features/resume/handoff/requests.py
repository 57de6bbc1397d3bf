"""What the user asked for: the goal, and each later request, correction and answer."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from backtrail.base.text.prose import clip, is_substantive, sentences
from backtrail.base.text.replies import closing_question
from backtrail.features.resume.handoff.layout import Item, ends, head, size
from backtrail.model import Turn

TITLE_PREFIX = "# Handoff: "
GOAL = "Goal"
WISHES = "The user's constraints, corrections and later requests"
LATEST = "Latest request"

_BINDING = re.compile(
    r"\b(?:do(?:n['’]?t| not)|never|must(?:n['’]t)?|always|only|instead|actually|avoid|without|make sure"
    r"|ensure|prefer|rather|stop|wrong|should(?:n['’]t| not)|no longer|keep|leave|revert|undo|remember"
    r"|important|i (?:said|meant)|not (?:that|what|the|in|to)|ca(?:n['’]t|nnot)|at (?:most|least))\b"
    r"|^(?:no|use|wait)\b|, not\b",
    re.IGNORECASE,
)
_REFUSAL = re.compile(r"user (?:said|provided the following reason[^:]*):\s*(.+)", re.DOTALL | re.IGNORECASE)
_LOOK_AT = 200_000


class UserRequests(NamedTuple):
    """`latest` is None while the goal is all that was asked."""

    goal: Item | None
    later: list[Item]
    latest: Item | None


def gather_wishes(turns: Sequence[Turn]) -> UserRequests:
    """Questions and failed calls need their output, which holds what the user answered."""
    said = list(_statements(turns))
    requests = [index for index, (_, is_request) in enumerate(said) if is_request] or list(range(len(said)))[
        :1
    ]
    if not requests:
        return UserRequests(
            next((Item(turn.text, "quote") for turn in turns if turn.role == "user"), None), [], None
        )
    first, last = requests[0], requests[-1]
    later = [
        # What binds outlasts what is merely recent.
        Item(text, rank=index + len(said) * (bool(_binding(text)) or not is_request), shorten=condense)
        for index, (text, is_request) in enumerate(said)
        if index not in (first, last)
    ]
    closing = [said[last][0]] if last != first else []
    # "Push it" says nothing of the goal, but it is what was asked last.
    final = next((turn.text for turn in reversed(turns) if turn.role == "user"), "")
    if not is_substantive(final) and not said[-1][0].endswith(final):
        closing.append(final)
    latest = Item("\n\nThen: ".join(closing), "quote", shorten=condense) if closing else None
    return UserRequests(Item(said[first][0], "quote", shorten=condense), later, latest)


def condense(text: str, room: int) -> str:
    """A long prompt's two ends, and the rules that stood between them."""
    if size(text[: room + 1]) <= room:
        return text
    outline = ends(text, room // 2)
    rules = [rule for rule in _binding(text) if rule not in outline]
    if not rules:
        return ends(text, room)
    kept = head(" ".join(rules), room // 2 - 2)
    return f"{ends(text, room - size(kept) - 1)}\n{kept}"


@lru_cache(maxsize=1024)
def _binding(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for each in sentences(text[:_LOOK_AT]) if _BINDING.search(each)))


def _statements(turns: Sequence[Turn]) -> Iterator[tuple[str, bool]]:
    """Each thing that the user said, and whether it was a request rather than an answer."""
    asked = None
    for turn in turns:
        output = turn.output or ""
        if turn.role == "assistant":
            asked = closing_question(turn.text)
        elif turn.role == "user" and turn.text.startswith(TITLE_PREFIX):
            yield from _from_earlier_brief(turn.text)
        elif turn.role == "user" and asked and len(turn.text) < 40 and not _is_sentence(turn.text):
            yield f"Asked “{clip(asked, 140)}”, the user said: {turn.text}", False
        elif _is_request(turn):
            yield turn.text, True
        elif turn.kind == "question" and turn.status == "ok" and output:
            question = "" if turn.text in output else f" to “{clip(turn.text, 140)}”"
            yield f"The user's answer{question}: {clip(output, 600)}", False
        elif turn.status == "failed" and (reason := _REFUSAL.search(output)):
            yield f"The user refused {turn.tool} ({clip(turn.text, 60)}) and said: {reason[1].strip()}", False
        if turn.role == "user":
            asked = None


def _is_request(turn: Turn) -> bool:
    """A slash command counts when it carries a sentence, and a subagent has only its task."""
    if turn.role == "command":
        return turn.text.startswith("/") and _is_sentence(turn.text)
    return (turn.role == "user" or (turn.tool == "task" and not turn.kind)) and is_substantive(turn.text)


def _is_sentence(text: str) -> bool:
    return len(text.split(maxsplit=4)) > 3 and is_substantive(text)


def _from_earlier_brief(brief: str) -> Iterator[tuple[str, bool]]:
    """Work that is handed back keeps its first goal and rules, rather than a brief inside a brief."""
    for part in brief.split("\n## ")[1:]:
        heading, _, body = part.partition("\n\n")
        if heading in (GOAL, LATEST):
            yield re.sub(r"^> ?", "", body.strip(), flags=re.MULTILINE), True
        elif heading == WISHES:
            for bullet in re.findall(r"^- (.*(?:\n(?:  .*)?$)*)", body, re.MULTILINE):
                yield textwrap.dedent(f"  {bullet}").strip(), False

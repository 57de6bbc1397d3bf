"""What the user asked for: the goal, and each later request, correction and answer."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from backtrail.base.regexes import regex
from backtrail.base.text.prompts import (
    PLAN_HANDOFF,
    is_farewell,
    is_mostly_output,
    is_request,
    own_words,
    pasted_error,
    request_gist,
)
from backtrail.base.text.prose import clip, is_substantive, sentences
from backtrail.base.text.replies import closing_question
from backtrail.features.resume.handoff.layout import Item, ends, head, size
from backtrail.model import Turn

TITLE_PREFIX = "# Handoff: "
GOAL = "Goal"
WISHES = "The user's constraints, corrections and later requests"
LATEST = "Latest request"

_REFUSED = "The user refused"
_BINDING = regex(
    r"\b(?:do(?:n['’]?t| not)|never|must(?:n['’]t)?|always|only|instead|actually|avoid|without|make sure"
    r"|ensure|prefer|rather|stop|wrong|should(?:n['’]t| not)|no longer|keep|leave|revert|undo|remember"
    r"|important|i (?:said|meant)|not (?:that|what|the|in|to)|ca(?:n['’]t|nnot)|at (?:most|least))\b"
    r"|^(?:no|use|wait)\b|, not\b",
    re.IGNORECASE,
)
# Most of a long prompt is pasted, so only a plain order counts as a rule in it.
_ORDER = regex(
    r"(?i)\b(?:must|never|do not|don['’]t)\b"
    r"|^\W*(?:always|avoid|ensure|important|keep|make sure|no|only|use)\b"
)
_REFUSAL = regex(r"user (?:said|provided the following reason[^:]*):\s*(.+)", re.DOTALL | re.IGNORECASE)
_LOOK_AT = 200_000
_SHORT_PASTE = 4
_ASKS_FOR_NEWS = regex(
    r"(?i)\W*(?:(?:ok|so|and)\W+)?(?:how(?:['’]s| is| are) .{0,30}(?:going|doing|looking|coming along)"
    r"|(?:any |what['’]s the )?(?:status|updates?|progress|news)|(?:are you|is it) (?:done|there|stuck))"
    r"(?: now| yet)?\W*"
)


class UserRequests(NamedTuple):
    """`latest` is None while the goal is all that was asked."""

    goal: Item | None
    later: list[Item]
    latest: Item | None


def gather_wishes(turns: Sequence[Turn], refusals: Sequence[Turn]) -> UserRequests:
    """Questions and failed calls need their output, which holds what the user answered."""
    said = list(_statements(turns, refusals))
    asking = [index for index, (_, is_asking) in enumerate(said) if is_asking]
    requests = asking or list(range(len(said)))[:1]
    if not requests:
        return UserRequests(
            next((Item(turn.text, "quote") for turn in turns if turn.role == "user"), None), [], None
        )
    first, last = requests[0], requests[-1]
    closing = [said[last][0]] if last != first else []
    # "Push it" says nothing of the goal, but it is what was asked last.
    final = next((turn.text for turn in reversed(turns) if turn.role == "user"), "")
    is_aside = not is_substantive(final) or _ASKS_FOR_NEWS.fullmatch(final)
    if is_aside and final and not is_farewell(final) and not said[last][0].endswith(final):
        closing.append(said[-1][0] if said[-1][0].endswith(f"said: {final}") else final)
    later = [
        # What binds outlasts what is merely recent, and a refusal outlasts all.
        Item(text, rank=index + len(said) * _weight(text, is_asking), shorten=condense)
        for index, (text, is_asking) in enumerate(said)
        if index not in (first, last) and not (index > last and text in closing)
    ]
    latest = Item("\n\nThen: ".join(closing), "quote", shorten=condense) if closing else None
    return UserRequests(Item(said[first][0], "quote", shorten=condense), later, latest)


def _weight(text: str, is_asking: bool) -> int:
    return 2 if text.startswith(_REFUSED) else int(bool(_binding(text)) or not is_asking)


def condense(text: str, room: int) -> str:
    """A long prompt's two ends, and the rules that stood between them."""
    if size(text[: room + 1]) <= room:
        return text
    outline = ends(text, room // 2)
    rules = [rule for rule in _binding(text) if _ORDER.search(rule) and rule not in outline]
    if not rules:
        return ends(text, room)
    kept = head(" ".join(rules), room // 2 - 2)
    return f"{ends(text, room - size(kept) - 1)}\n{kept}"


@lru_cache(maxsize=1024)
def _binding(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for each in sentences(text[:_LOOK_AT]) if _BINDING.search(each)))


def _statements(turns: Sequence[Turn], refusals: Sequence[Turn]) -> Iterator[tuple[str, bool]]:
    """Each thing that the user said, and whether it was a request rather than an answer."""
    asked, reason = None, None
    unsaid = {(call.tool, call.text, call.at): call for call in refusals}
    for turn in turns:
        output = turn.output or ""
        if turn.role == "user" and turn.text == reason:
            reason = None  # it was quoted with its refusal
        elif turn is turns[0] and turn.kind == "plan":
            yield request_gist(f"{PLAN_HANDOFF}\n\n{turn.text}", 200), True
        elif turn.role == "assistant":
            asked = closing_question(turn.text)
        elif turn.role == "user" and turn.text.startswith(TITLE_PREFIX):
            yield from _from_earlier_brief(turn.text)
        elif turn.role == "user" and is_farewell(turn.text):
            continue
        elif turn.role == "user" and asked and len(turn.text) < 40 and not _is_sentence(turn.text):
            yield f"Asked “{clip(asked, 200)}”, the user said: {turn.text}", False
        elif _is_request(turn):
            yield _without_logs(turn.text), True
        elif turn.kind == "question" and turn.status == "ok" and output:
            question = "" if turn.text in output else f" to “{clip(turn.text, 140)}”"
            yield f"The user's answer{question}: {clip(output, 600)}", False
        elif unsaid.pop((turn.tool, turn.text, turn.at), None) or (not turn.refused and _has_reason(turn)):
            words = _REFUSAL.search(output)
            reason = words[1].strip() if words else None
            yield _refusal(turn, reason), False
        if turn.role == "user":
            asked = None
    yield from ((_refusal(call, None), False) for call in unsaid.values())  # its subagents'


def _has_reason(call: Turn) -> bool:
    """A session whose transcript is gone may hold a refusal that is not marked as one."""
    output = (call.output or "")[:400]
    return call.status == "failed" and "reject" in output.lower() and bool(_REFUSAL.search(output))


def _refusal(call: Turn, reason: str | None) -> str:
    what = "a plan" if call.kind == "plan" else f"{call.tool} ({clip(call.text, 200)})".removesuffix(" ()")
    return f"{_REFUSED} {what}" + (f" and said: {reason}" if reason else ". Do not do it without asking.")


def _without_logs(prompt: str) -> str:
    """A long log gives way to its error, since the transcript has the rest."""
    if prompt.count("\n") < _SHORT_PASTE or prompt.startswith(PLAN_HANDOFF) or not is_mostly_output(prompt):
        return prompt
    error = pasted_error(prompt)
    return f"{own_words(prompt)}\n[pasted output{f', with: {error}' if error else ''}]".strip()


def _is_request(turn: Turn) -> bool:
    """A slash command counts when it sets the agent to work, and a subagent has only its task."""
    if turn.role == "command":
        return turn.text.startswith("/") and is_request(turn.text)
    is_prompt = turn.role == "user" or (turn.tool == "task" and not turn.kind)
    return is_prompt and is_request(turn.text) and not _ASKS_FOR_NEWS.fullmatch(turn.text)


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

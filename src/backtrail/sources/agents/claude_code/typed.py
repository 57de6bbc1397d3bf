"""Telling what a person typed from what Claude Code writes in the user's role."""

import re
from typing import Any, NamedTuple

from backtrail.base.regexes import regex
from backtrail.sources.events import Command, Event, Prompt, TurnEnded
from backtrail.sources.readers.values import mappings, text
from backtrail.sources.readers.wrappers import Wrappers, tag_text

_INJECTED = Wrappers(
    (
        "system[-_]reminder",
        r"ide_\w+",
        r"local-command-\w+",
        "bash-std(?:out|err)",
        "task-notification",
        "bash-notification",
        "teammate-message",
        r"[\w-]+-hook",
        "user-memory-input",
        "system_instruction",
        "uploaded_files",
        "cross-session-message",
        "tick",
    )
)
_PASTE_MARK = regex(r"</?pasted_content(?: id=\"[^\"\n]*\")?>")
_PASTE = regex(r"\n*<pasted_content id=\"[^\"\n]*\">\n?|\n?</pasted_content id=\"[^\"\n]*\">\n*")
# Older clients did not flag these as their own.
_UNFLAGGED = regex(
    r"""Caveat:[ ]The[ ]messages[ ]below[ ]were[ ]generated[ ]by[ ]the[ ]user[ ]while[ ]running
    | This[ ]session[ ]is[ ]being[ ]continued[ ]from[ ]a[ ]previous[ ]conversation[ ]that[ ]ran[ ]out
    | Stop[ ]hook[ ]feedback:\n | Base[ ]directory[ ]for[ ]this[ ]skill:
    | (?:Unknown[ ](?:skill|slash[ ]command):[ ]\S+ | Tool[ ]loaded\.)\Z""",
    re.VERBOSE,
)
_AFTER_NOTIFICATION = regex(
    r"(?<=-notification>)\s*(?:Read the output file to retrieve|Full transcript available at)[^\n]*"
)
_INTERRUPTED = regex(r"\[Request interrupted by user[^\]\n]*\]?\s*")
_PLAN_OPENING = "Implement the following plan:"
_PLAN_CLOSING = "If you need specific details from before exiting plan mode"
_TRANSCRIPT_NAME = regex(r"[/\\]([\w-]+)\.jsonl")


class HandedPlan(NamedTuple):
    """What "clear context" opens a session with. `words` were typed with the approval."""

    plan: str
    planned_in: str | None
    words: str


def handed_plan(opening: str, plan: str) -> HandedPlan | None:
    body, has_closing, closing = opening.removeprefix(_PLAN_OPENING).partition(_PLAN_CLOSING)
    if not plan and not (opening.startswith(_PLAN_OPENING) and has_closing):
        return None
    named = _TRANSCRIPT_NAME.search(closing)
    words = (closing or body).partition("\n\nUser feedback on this plan:")[2]
    return HandedPlan(plan or body, named[1] if named else None, words.strip())


def typed_event(content: Any, at: float | None, key: str | None, *, queued: bool = False) -> Event | None:
    blocks = mappings(content)
    parts = [content] if isinstance(content, str) else [text(block.get("text")) for block in blocks]
    typed = "\n".join(kept for part in parts if (kept := _INJECTED.strip(_AFTER_NOTIFICATION.sub("", part))))
    if (mark := _INTERRUPTED.match(typed)) and not (typed := typed[mark.end() :]):
        return TurnEnded("interrupted", at=at)
    if _UNFLAGGED.match(typed):
        return None
    if line := command_line(typed):
        return Command(line, at, key)
    if "pasted_content" in typed:
        typed = _PASTE_MARK.sub("", _PASTE.sub("\n", typed)).strip()
    if not typed and any(block.get("type") == "image" for block in blocks):
        typed = "[image]"
    return Prompt(typed, at, key, queued) if typed else None


def command_line(echo: str) -> str | None:
    """The slash or `!` line behind the client's echo of it."""
    if echo.startswith("<bash-input>"):
        return f"!{tag_text(echo, 'bash-input') or ''}"
    if echo.startswith("<command-") and (name := tag_text(echo, "command-name")):
        return f"/{name.lstrip('/')} {tag_text(echo, 'command-args') or ''}".strip()
    return None

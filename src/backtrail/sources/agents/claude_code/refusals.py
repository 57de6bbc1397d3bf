"""Telling a call that the person turned down from one that they stopped, and finding what they typed."""

import re

from backtrail.base.regexes import regex
from backtrail.model import ToolKind

# The second is its wording in a subagent.
_REJECTED = (
    "The user doesn't want to proceed",
    "Permission for this tool use was denied. The tool use was rejected",
)
_WORDS_FOLLOW = regex(
    r"[Tt]he user (?:said:\n|provided the following reason for the rejection:)(.*)", re.DOTALL
)
_ADDED_BY_THE_CLIENT = "\n\nNote: The user's next message may contain"
# What the client says for a person who picks "Chat about this" or skips a question.
_NOT_TYPED = ("The user wants to clarify these questions", "The user has indicated they have provided enough")
_NEVER_ASK = ("Agent", "Task", "TaskOutput", "BashOutput", "Read", "Grep", "Glob", "Sleep")


def is_rejection(output: str) -> bool:
    """The client words a refusal, Esc on a running call and "clear context" all in this way."""
    return output.startswith(_REJECTED)


def was_running(output: str) -> bool:
    return "stopped while running" in output


def typed_words(output: str) -> str:
    found = _WORDS_FOLLOW.search(output)
    words = found[1].partition(_ADDED_BY_THE_CLIENT)[0].strip() if found else ""
    return "" if words.startswith(_NOT_TYPED) else words


def may_ask_permission(name: str, kind: ToolKind, permission_mode: str) -> bool:
    """Whether a bare rejection of this call can be a refusal, in files that do not say."""
    asks_nobody = permission_mode in ("bypassPermissions", "dontAsk", "auto")
    return not asks_nobody and name not in _NEVER_ASK and kind not in ("plan", "question")

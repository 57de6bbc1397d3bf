"""Telling what was said from what Codex and its apps write around it."""

import html
import re

from backtrail.base.regexes import regex
from backtrail.sources.readers.wrappers import Wrappers, tag_text

# The last reply of a conversation that Codex copied from another agent.
END_OF_IMPORT = "<EXTERNAL SESSION IMPORTED>"
# Older apps mark a scheduled run only by how its prompt opens.
AUTOMATION = regex(r"Automation: .*\nAutomation ID: ")

_INJECTED = Wrappers(
    (
        "environment_context",
        "user_instructions",
        "turn_aborted",
        "user_shell_command",
        "subagent_notification",
        "system[-_]reminder",
        "skill",
        "hook_prompt",
        "in-app-browser-context",
        "heartbeat",
        "goal_context",
        "codex_internal_context",
        "recommended_plugins",
    )
)
PLAN_BLOCK = Wrappers(("proposed_plan",))
_CITATIONS = Wrappers(("oai-mem-citation",))
_HANDED_PLAN = regex(r"A previous agent produced the plan below to accomplish .*?\n\s*\n(.+)", re.DOTALL)
_APPROVED_PLAN = "PLEASE IMPLEMENT THIS PLAN:\n"
_EDITOR_REQUEST = regex(r"^## My request(?: for Codex)?:\s*", re.MULTILINE)
_HEARTBEAT = regex(
    r"""^<heartbeat(?:\s+\w+="[^"]*")*\s*(?:/>|>.{0,20000}?</heartbeat>)""", re.DOTALL | re.MULTILINE
)
_HEARTBEAT_MESSAGE = regex(r'\smessage="([^"]*)"')
# Lines that the desktop app turns into buttons.
_DIRECTIVE = regex(
    r"^::(?:git-[a-z-]+|inbox-item|archive[a-z-]*|automation-update)\{.*\}[ \t]*$\n?", re.MULTILINE
)
_CREATED_PULL_REQUEST = regex(r'^::git-create-pr\{[^\n]*?\burl="([^"\n]+)"', re.MULTILINE)
_IMPORTED_TOOL = regex(r"\[(external_agent_tool_\w+)[^\]\n]*\](.*?)(?:\[/\1\]|\Z)", re.DOTALL)


def typed(said: str) -> str:
    if said.startswith("# AGENTS.md instructions"):
        said = said.partition("</INSTRUCTIONS>")[2]
    kept = _INJECTED.strip(said)
    if _HEARTBEAT.fullmatch(kept):
        return ""
    # The editor extensions put open tabs and selections in front of the request.
    return _EDITOR_REQUEST.split(kept, 1)[-1] if kept.startswith("# ") else kept


def plan_and_request(message: str) -> tuple[str, str]:
    """Approving a plan sends it back in the person's name, to a fresh thread or to the same one."""
    if handed := _HANDED_PLAN.match(message):
        return handed[1], ""
    if message.startswith(_APPROVED_PLAN):
        # That is the desktop app's wording of what the terminal sends for the same choice.
        return message.removeprefix(_APPROVED_PLAN), "Implement the plan."
    return "", message


def spoken(reply: str) -> str:
    """What the person was shown of a reply."""
    shown = _IMPORTED_TOOL.sub("", _DIRECTIVE.sub("", _CITATIONS.strip(reply)))
    if not (heartbeat := _HEARTBEAT.search(shown)):
        return shown.strip()
    attribute = _HEARTBEAT_MESSAGE.search(heartbeat[0])
    message = attribute[1] if attribute else tag_text(heartbeat[0], "message") or ""
    return _HEARTBEAT.sub("", shown).strip() or html.unescape(message)


def imported_tool_text(reply: str) -> str:
    """An import writes the other agent's tool calls and their results as replies."""
    return "\n".join(body.strip() for _, body in _IMPORTED_TOOL.findall(reply))


def created_pull_requests(reply: str) -> list[str]:
    return _CREATED_PULL_REQUEST.findall(reply)

"""Letting an agent call the tools that only read, without asking each time."""

from backtrail.features.memory.install.json_document import JsonDocument
from backtrail.sources.registration import AllowPlace

READ_ONLY_TOOLS = (
    *("search_notes", "list_recent_notes", "list_tags", "read_note", "search_history", "read_session"),
    *("project_recap", "live_status", "blame_file", "session_handoff", "session_diff", "work_log"),
    "find_fixes",
)


def allow_tools(text: str, place: AllowPlace) -> str:
    document = JsonDocument(text)
    for rule in _rules(place):
        if rule not in (document.get(place.keys, list) or ()):
            document.append(place.keys, rule)
    return document.text


def disallow_tools(text: str, place: AllowPlace) -> str:
    document = JsonDocument(text)
    ours = [at for at, rule in enumerate(document.get(place.keys, list) or ()) if rule in _rules(place)]
    for at in reversed(ours):
        document.remove([*place.keys, at])
    for depth in range(len(place.keys), 0, -1):
        document.remove_if_empty(place.keys[:depth])
    return document.text if ours else text


def has_allowed(text: str, place: AllowPlace) -> bool:
    return disallow_tools(text, place) != text


def _rules(place: AllowPlace) -> list[str]:
    return [place.rule.format(tool=tool) for tool in READ_ONLY_TOOLS]

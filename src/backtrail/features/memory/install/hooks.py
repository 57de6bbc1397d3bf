"""backtrail's command among an agent's session-start hooks."""

import shlex
from collections.abc import Iterator
from typing import Any

from backtrail.features.memory.install.invocation import flags_of
from backtrail.features.memory.install.json_document import JsonDocument, Steps
from backtrail.sources.registration import HookPlace

_TIMEOUT_SECONDS = 10


def has_hook(text: str, place: HookPlace) -> bool:
    return any(_our_handlers(JsonDocument(text), place))


def add_hook(text: str, place: HookPlace, command: str) -> str:
    """One that is there already gets the current path, and keeps the flags that the user gave it."""
    document = JsonDocument(text)
    found = list(_our_handlers(document, place))
    for steps, flags in found:
        document.set([*steps, "command"], f"{command} {shlex.join(flags)}".rstrip())
    if not found:
        for name, value in place.required.items():
            if document.get([name], object) is None:
                document.set([name], value)
        handler: dict[str, Any] = {"command": command, "timeout": _TIMEOUT_SECONDS}
        group = {"matcher": place.matcher, "hooks": [{"type": "command"} | handler]}
        document.append(["hooks", place.event], group if place.matcher else handler)
    return document.text


def remove_hook(text: str, place: HookPlace) -> str:
    document = JsonDocument(text)
    found = list(_our_handlers(document, place))
    for steps, _ in reversed(found):
        is_alone_in_group = place.matcher and len(document.get(steps[:-1], list)) == 1
        document.remove(steps[:-2] if is_alone_in_group else steps)
    document.remove_if_empty(["hooks", place.event])
    document.remove_if_empty(["hooks"])
    return document.text if found else text


def _our_handlers(document: JsonDocument, place: HookPlace) -> Iterator[tuple[Steps, list[str]]]:
    event: Steps = ["hooks", place.event]
    for number, item in enumerate(document.get(event, list) or ()):
        handlers: list[tuple[Steps, Any]] = [([*event, number], item)]
        if place.matcher:
            inner = item.get("hooks") if isinstance(item, dict) else None
            listed = enumerate(inner if isinstance(inner, list) else ())
            handlers = [([*event, number, "hooks", index], handler) for index, handler in listed]
        for steps, handler in handlers:
            if (
                isinstance(handler, dict)
                and (flags := flags_of(handler.get("command"), "context")) is not None
            ):
                yield steps, flags

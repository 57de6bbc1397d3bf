"""Which plan document belongs to a conversation: the registry says, or else their names match."""

import os
import re
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from backtrail.base.log import ignoring
from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.sources.agents.cursor.rows import strings
from backtrail.sources.base import Root
from backtrail.sources.readers.cursor_common.layout import data_folder
from backtrail.sources.readers.editors.places import file_path
from backtrail.sources.readers.files import entries, read_plan_text
from backtrail.sources.readers.values import mapping, moment, text

_SUFFIX = ".plan.md"
_HEAD_CHARACTERS = 2048
_NAME_LINE = regex(r"\A\s*---\s*\n(?:(?!---).*\n)*?name: *(.*)")
_SERIAL = regex(r"[_-][0-9a-f]{8}$")


class PlanFile(NamedTuple):
    """`is_own` is False for a plan that the conversation only mentioned."""

    path: str
    is_own: bool = True


class PlanFiles:
    def __init__(self, root: Root, registry: dict[str, Any]) -> None:
        self._root, self._folder = root, data_folder(root) / "plans"
        self._registered: set[str] = set()
        self._links: dict[str, list[tuple[bool, float, str]]] = {}
        for key, value in registry.items():
            entry = mapping(value)
            self._registered.add(os.path.basename(path := self._locate(key, entry)))
            own = [
                text(entry.get("createdBy")),
                *strings(entry.get("editedBy")),
                *mapping(entry.get("builtBy")),
            ]
            updated = moment(entry.get("lastUpdatedAt")) or moment(entry.get("createdAt")) or 0
            for conversation in (*own, *strings(entry.get("referencedBy"))):
                self._links.setdefault(conversation, []).append((conversation in own, updated, path))

    def find(self, conversation: str, name: str) -> PlanFile | None:
        if conversation in self._links:
            for is_own, _, path in sorted(self._links[conversation], reverse=True):
                if os.path.isfile(path):
                    return PlanFile(path, is_own)
            return None
        named = self._by_name.get(_comparable(name)) if name and self._by_name else None
        return PlanFile(named) if named else None

    def _locate(self, key: str, entry: dict[str, Any]) -> str:
        """A plan saved to its workspace is where its URI says. Another machine's URIs mean nothing here."""
        recorded = file_path(entry.get("uri"))
        name = PureWindowsPath(recorded or key + _SUFFIX).name
        usual = os.path.join(self._folder, name if name.endswith(".md") else name + _SUFFIX)
        return (
            recorded
            if recorded.endswith(".md") and not self._root.host and not os.path.isfile(usual)
            else usual
        )

    @cached_property
    def _by_name(self) -> dict[str, str]:
        """The newest plan of each name, among those that the registry does not know."""
        named = []
        for entry in entries(self._folder, lambda _: None):
            if entry.name.endswith(_SUFFIX) and entry.name not in self._registered and entry.is_file():
                with ignoring(OSError, SourceError):
                    stated = _NAME_LINE.match(read_plan_text(entry.path)[:_HEAD_CHARACTERS])
                    name = stated[1] if stated else _SERIAL.sub("", entry.name.removesuffix(_SUFFIX))
                    named.append((entry.stat().st_mtime, _comparable(name), entry.path))
        return {name: path for _, name, path in sorted(named) if name}


def _comparable(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())

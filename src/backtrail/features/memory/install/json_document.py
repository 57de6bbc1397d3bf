"""Small edits to a JSON settings file that leave every other character where it was."""

import json
import re
from collections.abc import Sequence
from typing import Any

from backtrail.base.regexes import regex
from backtrail.base.text.json_syntax import Node, parse

Steps = Sequence[str | int]

# The deepest value that is edited: hooks, event, group, hooks, handler, command.
_OUTLINE_DEPTH = 6
_INDENT = regex(r"^[ \t]+(?=\")", re.MULTILINE)
_LINE_START = regex(r"\r?\n[ \t]*\Z")


class JsonDocument:
    """Raises `ValueError` for text that is not a JSON object, or has another kind of value on a path."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._unit = found[0] if (found := _INDENT.search(text)) else "  "
        self._adopt(text if text.strip() else "{}" + self._newline)
        if not isinstance(self._root.value, dict):
            raise ValueError("its top level is not an object")

    def get(self, steps: Steps, kind: type) -> Any:
        """The value there, or None."""
        node = self._find(steps)
        if node and node.value is not None and not isinstance(node.value, kind):
            raise ValueError(
                f"{'.'.join(map(str, steps))} is not {'a list' if kind is list else 'an object'}"
            )
        return node.value if node else None

    def set(self, steps: Steps, value: Any) -> None:
        """Missing objects on the way are made."""
        if node := self._find(steps):
            if node.value != value:
                self._splice((node.start, node.end, self._render(value, self._margin(node.lead))))
        elif (parent := self._find(steps[:-1])) and parent.value is not None:
            self._insert(parent, f"{json.dumps(steps[-1], ensure_ascii=False)}: ", value)
        else:
            self.set(steps[:-1], {steps[-1]: value})

    def append(self, steps: Steps, value: Any) -> None:
        if self.get(steps, list) is not None and (node := self._find(steps)):
            self._insert(node, "", value)
        else:
            self.set(steps, [value])

    def remove(self, steps: Steps) -> None:
        parent, node = self._find(steps[:-1]), self._find(steps)
        if parent is None or node is None:
            return
        line = _LINE_START.search(self.text, max(0, node.lead - 200), node.lead)
        after = self.text[node.end if node.comma is None else node.comma + 1 :].lstrip(" \t")
        # Taking the line break too would pull what follows into a `//` comment above.
        start = line.start() if line and after.startswith(("\r", "\n")) else node.lead
        cuts = [(start, node.end, "")]
        comma = (
            node.comma if node.comma is not None or len(parent.children) == 1 else parent.children[-2].comma
        )
        if comma is not None:
            cuts.append((comma, comma + 1, ""))
        self._splice(*cuts)
        if (parent := self._find(steps[:-1])) and self.text[parent.start + 1 : parent.end - 1].isspace():
            self._splice((parent.start + 1, parent.end - 1, ""))

    def remove_if_empty(self, steps: Steps) -> None:
        """One that still holds a comment stays."""
        if (node := self._find(steps)) and self.text[node.start : node.end] in ("{}", "[]"):
            self.remove(steps)

    def _find(self, steps: Steps) -> Node | None:
        node: Node | None = self._root
        for depth, step in enumerate(steps):
            if node is None or node.value is None:
                return None
            if isinstance(step, str) and not isinstance(node.value, dict):
                raise ValueError(f"{'.'.join(map(str, steps[:depth]))} is not an object")
            node = node.child(step)
        return node

    def _insert(self, parent: Node, label: str, value: Any) -> None:
        outer = self._margin(parent.lead)
        last = parent.children[-1] if parent.children else None
        is_spread = "\n" in self.text[parent.start : last.lead if last else parent.end]
        margin = self._margin(last.lead) if last and is_spread else outer + self._unit
        # After any closing comments, so that each stays beside what it describes.
        at = len(self.text[: parent.end - 1].rstrip())
        if last and not is_spread and "\n" not in self.text[at : parent.end]:
            addition = label + json.dumps(value, ensure_ascii=False)
        else:
            addition = f"{self._newline}{margin}{label}{self._render(value, margin)}"
        if last and last.comma is not None:
            addition += ","
        if not last and not is_spread:
            addition += self._newline + outer
        if last and last.comma is None:
            self._splice((last.end, at, f",{self.text[last.end : at]}{addition}"))
        else:
            self._splice((at, at, addition))

    def _margin(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _render(self, value: Any, margin: str) -> str:
        return json.dumps(value, indent=self._unit, ensure_ascii=False).replace("\n", self._newline + margin)

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, replacement in sorted(edits, reverse=True):
            text = text[:start] + replacement + text[end:]
        self._adopt(text)

    def _adopt(self, text: str) -> None:
        self._root = parse(text, _OUTLINE_DEPTH)
        self.text = text

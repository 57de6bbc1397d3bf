"""JSON that may have comments and trailing commas, parsed so that each value knows its place in the text."""

import json
import re
from typing import Any

from msgspec import Struct, field

from backtrail.base.regexes import regex

_GAP = regex(r"(?:[ \t\r\n]++|//[^\r\n]*+|/\*.*?\*/)*+", re.DOTALL)
_DECODER = json.JSONDecoder()
_MAX_DEPTH = 200


class Node(Struct, kw_only=True):
    """`lead` is where its key starts, or the value itself in a list. `comma` is the one that follows it."""

    value: Any
    lead: int
    start: int
    end: int
    key: str | None = None
    comma: int | None = None
    children: list["Node"] = field(default_factory=list)

    def child(self, step: str | int) -> "Node | None":
        if isinstance(step, int):
            return self.children[step]
        # Of two equal keys, readers take the last.
        return next((child for child in reversed(self.children) if child.key == step), None)


def parse(text: str, outline_depth: int = 0) -> Node:
    """Places are recorded at least `outline_depth` levels down. Raises `json.JSONDecodeError`."""
    root = _node(text, _skip(text, 0), 0, outline_depth)
    if (rest := _skip(text, root.end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, rest)
    return root


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _node(text: str, at: int, depth: int, outline_depth: int) -> Node:
    is_container = text.startswith(("{", "["), at)
    if depth > _MAX_DEPTH:
        raise json.JSONDecodeError("Nested too deeply", text, at)
    if not is_container or depth == outline_depth:
        try:
            value, end = _DECODER.raw_decode(text, at)
            return Node(value=value, lead=at, start=at, end=end)
        except (ValueError, RecursionError):
            if not is_container:
                raise json.JSONDecodeError("Expecting a value", text, at) from None
    return _container(text, at, depth, outline_depth)


def _container(text: str, start: int, depth: int, outline_depth: int) -> Node:
    is_object = text[start] == "{"
    closer = "}" if is_object else "]"
    children: list[Node] = []
    at = _skip(text, start + 1)
    while not text.startswith(closer, at):
        if children and children[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, at)
        key, value_at = _key(text, at) if is_object else (None, at)
        child = _node(text, value_at, depth + 1, outline_depth)
        child.key, child.lead = key, at
        children.append(child)
        at = _skip(text, child.end)
        if text.startswith(",", at):
            child.comma, at = at, _skip(text, at + 1)
    value = {c.key: c.value for c in children} if is_object else [c.value for c in children]
    return Node(value=value, lead=start, start=start, end=at + 1, children=children)


def _key(text: str, at: int) -> tuple[str, int]:
    if not text.startswith('"', at):
        raise json.JSONDecodeError("Expecting a name in double quotes", text, at)
    key, end = _DECODER.raw_decode(text, at)
    colon = _skip(text, end)
    if not text.startswith(":", colon):
        raise json.JSONDecodeError("Expecting ':'", text, colon)
    return key, _skip(text, colon + 1)

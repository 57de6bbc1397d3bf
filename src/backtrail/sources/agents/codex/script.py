"""The tool calls inside the JavaScript that Codex's `exec` tool runs. The script is read, never run."""

import re
from collections.abc import Iterator
from typing import Any

from backtrail.base.regexes import regex

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
_TOKEN = regex(rf"(?://[^\n]*|/\*.*?(?:\*/|\Z))|({_STRING}|[\w$]+|\S)", re.DOTALL)
_ESCAPE = regex(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_SIMPLE_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\n": ""}
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


def tool_calls(script: str) -> Iterator[tuple[str, Any]]:
    """Each `tools.NAME(...)` with its first argument. What is not a literal or a constant reads as None."""
    reader = _Reader([token for token in _TOKEN.findall(script) if token])
    tokens = reader.tokens
    for index, token in enumerate(tokens):
        if token in ("const", "let", "var") and tokens[index + 2 : index + 3] == ["="]:
            reader.constants[tokens[index + 1]] = reader.value_at(index + 3)
        elif token == "tools" and tokens[index + 1 : index + 4 : 2] == [".", "("]:
            yield tokens[index + 2], reader.value_at(index + 4)


class _Reader:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens
        self.constants: dict[str, Any] = {}
        self._index = 0

    def value_at(self, index: int) -> Any:
        self._index = index
        return self._value()

    def _peek(self) -> str:
        return self.tokens[self._index] if self._index < len(self.tokens) else "}"

    def _take(self) -> str:
        token = self._peek()
        self._index += 1
        return token

    def _value(self) -> Any:
        token = self._take()
        if token == "[":
            return [self._value() for _ in self._items()]
        if token == "{":
            return dict(self._field() for _ in self._items())
        if _is_string(token):
            return _unquote(token)
        self._index -= 1
        return self.constants.get(token)

    def _field(self) -> tuple[str, Any]:
        token = self._take()
        name = _unquote(token) if _is_string(token) else token
        if self._peek() != ":":
            return name, self.constants.get(name)
        self._take()
        return name, self._value()

    def _items(self) -> Iterator[None]:
        """Stop at each item of a list or object, then pass over whatever of it was not understood."""
        while self._peek() not in _CLOSING:
            yield
            depth = 0
            while self._index < len(self.tokens) and (depth or self._peek() not in (",", *_CLOSING)):
                token = self._take()
                depth += (token in _OPENING) - (token in _CLOSING)
            if self._peek() == ",":
                self._take()
        self._take()


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[0] in "\"'`"


def _unquote(token: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match[1] or match[2] or match[3]
        return chr(int(code, 16)) if code else _SIMPLE_ESCAPES.get(match[4], match[4])

    # Through UTF-16, to join the two halves of an escaped emoji.
    return _ESCAPE.sub(unescape, token[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

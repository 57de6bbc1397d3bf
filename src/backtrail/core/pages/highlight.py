"""Colours for a fenced block of code, as the classes that code.css styles."""

from functools import lru_cache
from html import escape
from itertools import groupby

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound

# Lexers are slow, some of them more than linearly so on a long line.
_MOST_CHARACTERS = 8000
_LONGEST_LINE = 400
_CLASSES = {
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.String: "string",
    Token.Number: "number",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Tag: "name",
    Token.Generic.Inserted: "added",
    Token.Generic.Deleted: "removed",
}


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


@lru_cache(maxsize=256)
def _class_of(kind: tuple[str, ...]) -> str | None:
    return next((name for family, name in _CLASSES.items() if kind[: len(family)] == family), None)


def highlight(code: str, language: str) -> str:
    """Empty where the block is to stay plain."""
    is_small = len(code) <= _MOST_CHARACTERS and max(map(len, code.split("\n"))) <= _LONGEST_LINE
    if not language or not is_small or not (lexer := _lexer(language.lower())):
        return ""
    pieces = []
    for name, tokens in groupby(lexer.get_tokens_unprocessed(code), lambda token: _class_of(token[1])):
        text = escape("".join(token[2] for token in tokens))
        pieces.append(f'<span class="code-{name}">{text}</span>' if name else text)
    return "".join(pieces)

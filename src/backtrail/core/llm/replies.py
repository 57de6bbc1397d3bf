"""Making sense of what servers and models send back."""

import json
import re
from collections.abc import Callable
from os.path import commonprefix
from typing import Any, TypeVar

from backtrail.base.regexes import regex
from backtrail.core.llm.protocol import OnText

T = TypeVar("T")

_THINKING = regex(r"\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
# Some templates put the opening tag in the prompt. A reply that speaks of the closing one quotes it.
_THINKING_UNOPENED = regex(
    r"""(?!\s*\{\s*")(?:(?!<think>).)*?(?:(?<![`'" ])</think>|</think>(?=\n))""", re.DOTALL
)
_JSON_START = regex(r"[{\[]")
_MOST_JSON_STARTS = 20
# Chinese and Japanese have no spaces, and no secret is written in them.
_FINISHED_WORDS = regex(r".*[\s\u3000-\u9fff，]", re.DOTALL)


def field(record: Any, name: str, kind: type[T]) -> T:
    """A field of another program's JSON, or an empty value if it is absent or of another type."""
    value = record.get(name) if isinstance(record, dict) else None
    return value if isinstance(value, kind) else kind()


def whole_number(value: Any) -> int:
    return value if isinstance(value, int) and 0 < value < 1 << 40 else 0


def without_thinking(text: str) -> str:
    """Some servers leave a reasoning model's thoughts at the head of its reply."""
    thinking = _THINKING.match(text) or ("</think>" in text and _THINKING_UNOPENED.match(text))
    return text[thinking.end() if thinking else 0 :].lstrip()


def find_json(text: str) -> Any:
    """The longest JSON object or list in a reply that may wrap it in a fence or a sentence, or None."""
    best, best_length, position = None, 0, 0
    decoder = json.JSONDecoder(strict=False)
    for _ in range(_MOST_JSON_STARTS):
        if not (start := _JSON_START.search(text, position)):
            break
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, start.end())
        except (ValueError, RecursionError):
            break
        else:
            if position - start.start() > best_length:
                best, best_length = value, position - start.start()
    return best


class CleanStream:
    """Passes a reply on in whole, cleaned words, so that no secret or escape slips through in pieces."""

    def __init__(self, clean: Callable[[str], str], on_text: OnText) -> None:
        self._clean, self._on_text = clean, on_text
        self._received = self._sent = ""

    def __call__(self, piece: str) -> None:
        self._received += piece
        if _FINISHED_WORDS.match(piece) and (words := _FINISHED_WORDS.match(self._received)):
            self.catch_up(self._clean(without_thinking(words[0])).strip())

    def catch_up(self, cleaned: str) -> None:
        same = commonprefix([self._sent, cleaned])  # noqa: RUF071 - text, not paths
        if new := cleaned[len(same) :]:
            self._sent = cleaned
            self._on_text(new)

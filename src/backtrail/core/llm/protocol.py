"""What a back end is asked, and what it answers."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from msgspec import Struct

OnText = Callable[[str], None]
Schema = dict[str, Any]


class Message(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class Request(Struct, frozen=True):
    messages: tuple[Message, ...]
    schema: Schema | None
    max_tokens: int


class Reply(Struct, frozen=True):
    """Token counts are the server's own, or estimates where it gives none."""

    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    cut_off: bool = False
    cached: bool = False


class Backend(Protocol):
    """Safe to call from several threads. Only `Model` calls `send`, after scrubbing the request."""

    name: str
    model: str

    @property
    def concurrency(self) -> int:
        """How many calls are worth making at once."""

    def check(self) -> None:
        """Raise `ModelUnavailable` if calls are sure to fail. Sends no user text."""

    def window(self) -> int:
        """The tokens that a request and its reply may take together."""

    def send(self, request: Request, on_text: OnText | None) -> Reply:
        """`on_text` receives the reply piece by piece."""

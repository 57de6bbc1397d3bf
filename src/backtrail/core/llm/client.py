"""The one way to a language model: it scrubs what goes out and comes back, caches, and counts."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, json, structs

from backtrail.base.log import log_step
from backtrail.base.scrub import Cleaner
from backtrail.base.text.tokens import estimate_tokens
from backtrail.core.llm.errors import BadReply, CutOff, ModelError
from backtrail.core.llm.protocol import Backend, Message, OnText, Reply, Request, Schema
from backtrail.core.llm.replies import CleanStream, find_json, without_thinking
from backtrail.core.llm.schemas import schema_of, with_schema
from backtrail.store import replies
from backtrail.store.database import Store

T = TypeVar("T")

# Some models reason whatever they are told, and that counts against the reply's limit.
_THINKING_TOKENS = 4000


class Usage(Struct):
    """`calls` and the tokens are what was paid for; `cached` counts replies that cost nothing."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Model:
    """Safe to call from several threads, though never from inside a store transaction."""

    def __init__(self, backend: Backend, clean: Cleaner, store: Path) -> None:
        self.backend, self.name = backend.name, backend.model
        self.label = clean.path(f"{backend.model} ({backend.name})")
        self.usage = Usage()
        self._backend, self._clean, self._store = backend, clean, store
        self._counting = threading.Lock()
        self._thinking_tokens = 0

    def check(self) -> None:
        """Raise `ModelUnavailable` if calls are sure to fail."""
        self._backend.check()

    @property
    def window(self) -> int:
        """The tokens that a request and its reply may take together. It may ask the server."""
        return self._backend.window()

    @property
    def concurrency(self) -> int:
        return self._backend.concurrency

    def complete(
        self,
        messages: Sequence[Message],
        *,
        schema: Schema | None = None,
        max_tokens: int = 1024,
        on_text: OnText | None = None,
        sessions: Sequence[int] | None = None,
        cache: bool = True,
        accept: Callable[[Reply], object] | None = None,
    ) -> Reply:
        """One reply. Under a schema its text is JSON, and a cut-off is an error; otherwise only a flag.

        A cached reply is deleted with any of `sessions`, the stored sessions that the messages quote. With
        None, it is deleted with any session or note. A reply that `accept` raises on is not cached.
        """
        cleaned = tuple(Message(message.role, self._clean(message.content)) for message in messages)
        request = Request(with_schema(cleaned, schema), schema, max_tokens)
        key = sha256(json.encode([self.backend, self.name, request])).digest()
        stream = CleanStream(self._clean, on_text) if on_text else None
        reply = (self._recall(key) if cache else None) or self._ask(request, stream)
        if stream:
            stream.catch_up(reply.text)
        if accept:
            accept(reply)
        if cache and not reply.cached:
            with closing(Store(self._store)) as store:
                replies.save_reply(store, key, json.encode(reply).decode(), sessions)
        return reply

    def structured(
        self,
        messages: Sequence[Message],
        shape: type[T],
        *,
        schema: Schema | None = None,
        max_tokens: int = 1024,
        sessions: Sequence[int] | None = None,
        cache: bool = True,
    ) -> T:
        """A reply as a msgspec type. `schema` may ask for something narrower than the type's own."""

        def decode(reply: Reply) -> T:
            try:
                return json.decode(reply.text, type=shape, strict=False)
            except msgspec.ValidationError as error:
                raise self.rubbish(f"JSON of the wrong shape ({error})") from None

        schema = schema or schema_of(shape)
        return decode(
            self.complete(
                messages, schema=schema, max_tokens=max_tokens, sessions=sessions, cache=cache, accept=decode
            )
        )

    def rubbish(self, what: str) -> BadReply:
        return BadReply(f"{self.label} replied with {what}. Retry, or name a larger model in --model.")

    def _recall(self, key: bytes) -> Reply | None:
        # A connection of its own for each use is what makes threads safe.
        with closing(Store(self._store)) as store:
            saved = replies.find_reply(store, key)
        if saved is None:
            return None
        with self._counting:
            self.usage.cached += 1
        return structs.replace(json.decode(saved, type=Reply), cached=True)

    def _ask(self, request: Request, on_text: OnText | None) -> Reply:
        allowance = self._thinking_tokens
        raw = self._send(structs.replace(request, max_tokens=request.max_tokens + allowance), on_text)
        if raw.cut_off and not allowance and not without_thinking(raw.text):
            self._thinking_tokens = _THINKING_TOKENS
            return self._ask(request, on_text)
        return structs.replace(raw, text=self._usable_text(request, raw))

    def _send(self, request: Request, on_text: OnText | None) -> Reply:
        started = time.monotonic()
        try:
            raw = self._backend.send(request, on_text)
        except ModelError as error:
            error.args = (self._clean.path(str(error)),)  # a server may quote the request or the key
            raise
        sent = raw.input_tokens or sum(estimate_tokens(message.content) for message in request.messages)
        received = raw.output_tokens or estimate_tokens(raw.text)
        with self._counting:
            self.usage.calls += 1
            self.usage.input_tokens += sent
            self.usage.output_tokens += received
        log_step(f"{self.label}: {sent} tokens in, {received} out", started)
        return Reply(raw.text, sent, received, raw.cut_off)

    def _usable_text(self, request: Request, raw: Reply) -> str:
        text = without_thinking(raw.text)
        if raw.cut_off and (request.schema or not text):
            raise CutOff(
                f"The reply of {self.label} was cut off at its length limit. Name another model in --model."
            )
        if request.schema is None:
            if not (text := self._clean(text).strip()):
                raise self.rubbish("nothing")
            return text
        if (value := find_json(text)) is None:
            raise self.rubbish("broken JSON" if text else "nothing")
        # Cleaning the encoded form could break its quoting, and would miss escaped characters.
        return json.encode(self._clean.deep(value)).decode()

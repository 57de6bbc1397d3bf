"""Calling the model within a budget, several requests at a time, and reporting how the run goes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Literal, TypeVar

from msgspec import Struct

from backtrail.base.text.tokens import BYTES_PER_TOKEN, estimate_tokens
from backtrail.core.llm.client import Model
from backtrail.core.llm.errors import ContextTooLong, ModelError
from backtrail.core.llm.parallel import outcomes
from backtrail.core.llm.protocol import Message, Reply, Schema
from backtrail.errors import BacktrailError
from backtrail.features.analysis.results import Usage

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_CONTEXT_LIMIT = 250_000
LEAST_CONTEXT_LIMIT = 1000
_TOKENS_PER_MESSAGE = 8
_GO_ON = "Run it again to carry on from the cache, or raise the budget."

EventKind = Literal["stage", "progress", "code", "output"]


class Limits(Struct, frozen=True, kw_only=True):
    """A `context_limit` of 0 turns summarising off. `parallel` None leaves it to the back end."""

    context_limit: int = DEFAULT_CONTEXT_LIMIT
    max_calls: int = 2000
    max_tokens: int | None = None
    max_steps: int = 40
    max_sub_calls: int = 500
    parallel: int | None = None


class Event(Struct):
    """A `progress` event replaces the one before it; the others are worth keeping on screen."""

    kind: EventKind
    text: str
    usage: Usage


class BudgetSpent(BacktrailError):
    """The run may make no more calls."""


def size_of(messages: Sequence[Message]) -> int:
    return sum(estimate_tokens(message.content) + _TOKENS_PER_MESSAGE for message in messages)


def cut_to(text: str, tokens: int) -> str:
    return text.encode()[: max(0, tokens) * BYTES_PER_TOKEN].decode(errors="ignore")


class Calls:
    """No request leaves here that is larger, with its reply, than `limit` tokens."""

    def __init__(
        self,
        model: Model,
        limits: Limits,
        sessions: Sequence[int] | None,
        on_event: Callable[[Event], None] | None,
    ) -> None:
        self.model, self.limits = model, limits
        self.limit = min(limits.context_limit or model.window, model.window)
        self._sessions, self._on_event = sessions, on_event
        self._running = 0
        self._changed = threading.Condition()

    @property
    def usage(self) -> Usage:
        used = self.model.usage
        return Usage(used.calls, used.cached, used.input_tokens, used.output_tokens)

    def tell(self, kind: EventKind, text: str) -> None:
        if self._on_event:
            self._on_event(Event(kind, text, self.usage))

    def text(self, messages: Sequence[Message], max_tokens: int, share: float = 1) -> Reply:
        """`share` is how much of the budget this kind of call may use up."""
        with self._paid_for(messages, max_tokens, share):
            return self.model.complete(messages, max_tokens=max_tokens, sessions=self._sessions)

    def structured(
        self, messages: Sequence[Message], shape: type[T], schema: Schema, max_tokens: int, share: float = 1
    ) -> T:
        with self._paid_for(messages, max_tokens, share):
            return self.model.structured(
                messages, shape, schema=schema, max_tokens=max_tokens, sessions=self._sessions
            )

    def each(self, label: str, work: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[T, R]]:
        """Items with their results, in order. A failure starts no more work, and is raised after them."""
        results: dict[int, R] = {}
        failures: list[BacktrailError] = []

        def attempt(index: int) -> None:
            try:
                results[index] = work(items[index])
            except (BudgetSpent, ModelError) as error:
                failures.append(error)

        self.tell("progress", f"{label} 0/{len(items):,}")
        indexes = takewhile(lambda _: not failures, range(len(items)))
        for _ in outcomes(attempt, indexes, self.limits.parallel or self.model.concurrency):
            self.tell("progress", f"{label} {len(results):,}/{len(items):,}")
        yield from ((items[index], results[index]) for index in sorted(results))
        if failures:
            raise failures[0]

    @contextmanager
    def _paid_for(self, messages: Sequence[Message], max_tokens: int, share: float) -> Iterator[None]:
        if size_of(messages) + max_tokens > self.limit:
            raise ContextTooLong(f"A request does not fit the limit of {self.limit:,} tokens.")
        limits = self.limits
        allowed = max(1, int(limits.max_calls * share))
        with self._changed:
            # A running call may turn out to be cached, and so leave room for this one.
            self._changed.wait_for(lambda: not self._running or self.usage.calls + self._running < allowed)
            if self.usage.calls >= allowed:
                raise BudgetSpent(f"The budget of --max-calls {limits.max_calls} is spent. {_GO_ON}")
            if limits.max_tokens and self.usage.tokens >= limits.max_tokens * share:
                raise BudgetSpent(f"The budget of --max-tokens {limits.max_tokens} is spent. {_GO_ON}")
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

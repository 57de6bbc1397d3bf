"""Putting every window before the model, and checking the quotes that come back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from backtrail.base.text.prose import clip, count
from backtrail.base.text.tokens import BYTES_PER_TOKEN, estimate_tokens
from backtrail.core.llm.errors import BadReply, ContextTooLong, CutOff, ModelError, ModelUnavailable
from backtrail.core.llm.protocol import Message, Schema
from backtrail.errors import InputError
from backtrail.features.analysis.calls import BudgetSpent, Calls, size_of
from backtrail.features.analysis.documents.document import Document
from backtrail.features.analysis.quotes import find_quote, is_correction
from backtrail.features.analysis.results import Quotation
from backtrail.features.analysis.sweep import forms
from backtrail.features.analysis.windows import Window, cut_windows

# Small models overlook more, the more they are given at once.
_LARGEST_WINDOW_TOKENS = 3000
_LONGEST_REPLY = 2048
_SMALLEST_WINDOW_BYTES = 300
_MOST_HALVINGS = 2
_MOST_FAILED_IN_A_ROW = 10
_HEADING_TOKENS = 100
# Reading leaves some of the budget for comparing and summarising what it found.
_READING_SHARE = 0.9
_REQUOTE = (
    "These quotes are not in the text. For each one, in order, copy the sentence of the text that says "
    "it, word for word. Give an empty string if there is none."
)


class Quoting(Struct, kw_only=True):
    """Something that the model found."""

    quote: str = ""

    @property
    def finding(self) -> str:
        """What the quote is meant to show."""
        return ""


class Found(Protocol):
    def items(self) -> Sequence[Quoting]: ...

    def is_full(self) -> bool:
        """Whether the schema's bound, and not the text, ended a list."""


F = TypeVar("F", bound=Found)
T = TypeVar("T")


class Reading(Struct, Generic[F]):
    """`sources` has each quote of `found` that is in the document."""

    window: Window
    found: F
    sources: dict[str, Quotation]


class _Requoted(Struct):
    quotes: list[str]


class Shortfalls:
    """Why a sweep's result is partial."""

    def __init__(self) -> None:
        self.reasons: list[str] = []
        self.is_model_gone = False

    @contextmanager
    def noted(self) -> Iterator[None]:
        """A spent budget or a failing model ends the block, and what it found so far stands."""
        try:
            yield
        except (BudgetSpent, ModelError) as error:
            self.is_model_gone |= isinstance(error, ModelUnavailable)
            self.add(str(error))

    def add(self, reason: str) -> None:
        if reason not in self.reasons:
            self.reasons.append(reason)

    def __str__(self) -> str:
        return " ".join(self.reasons)


class Reader(Generic[F]):
    def __init__(
        self, calls: Calls, instructions: str, shape: type[F], schema: Schema, *, in_header: bool = False
    ) -> None:
        self._calls, self._shape, self._schema, self._in_header = calls, shape, schema, in_header
        self._system = Message("system", instructions)
        self._reply_tokens = min(_LONGEST_REPLY, calls.limit // 4)
        self._failed_in_a_row = 0

    def windows(self, documents: Sequence[Document]) -> list[Window]:
        # Some back ends put the schema in the prompt.
        frame = size_of([self._system]) + estimate_tokens(str(self._schema)) + _HEADING_TOKENS
        spare = self._calls.limit - self._reply_tokens - frame
        size = min(_LARGEST_WINDOW_TOKENS, spare) * BYTES_PER_TOKEN
        if size < _SMALLEST_WINDOW_BYTES:
            raise InputError(
                f"A context of {self._calls.limit:,} tokens leaves no room for the documents. "
                "Raise --context-limit or chat_context, or shorten the question."
            )
        return [window for document in documents for window in cut_windows(document, size)]

    def read(self, windows: Sequence[Window], shortfalls: Shortfalls) -> list[Reading[F]]:
        """If the model could read nothing at all, its error is raised."""
        readings: list[Reading[F]] = []
        failures: list[ModelError] = []
        done = 0
        with shortfalls.noted():
            for _, results in self._calls.each("Reading window", self._read_or_give_up, windows):
                done += 1
                readings += [result for result in results if isinstance(result, Reading)]
                failures += [result for result in results if isinstance(result, ModelError)]
        if not readings and (failures or shortfalls.is_model_gone):
            raise failures[0] if failures else ModelUnavailable(str(shortfalls))
        if done < len(windows):
            shortfalls.reasons.insert(0, f"Only {done:,} of {count(len(windows), 'window')} could be read.")
        if failures:
            shortfalls.add(f"{count(len(failures), 'passage')} gave no usable reply: {failures[0]}")
        return readings

    def _read_or_give_up(self, window: Window) -> list[Reading[F] | ModelError]:
        results = self._read(window)
        failures = [result for result in results if isinstance(result, ModelError)]
        self._failed_in_a_row = self._failed_in_a_row + 1 if len(failures) == len(results) else 0
        if self._failed_in_a_row >= _MOST_FAILED_IN_A_ROW:
            raise failures[0]
        return results

    def _read(self, window: Window, halvings: int = 0) -> list[Reading[F] | ModelError]:
        may_halve = halvings < _MOST_HALVINGS and window.end - window.start > 2 * _SMALLEST_WINDOW_BYTES
        results: list[Reading[F] | ModelError] = []
        try:
            messages = [self._system, Message("user", _presented(window))]
            found = self._calls.structured(
                messages, self._shape, self._schema, self._reply_tokens, _READING_SHARE
            )
        except (ContextTooLong, BadReply) as error:
            if not (may_halve and isinstance(error, ContextTooLong | CutOff)):
                return [error]
        else:
            results.append(reading := Reading(window, found, self._verify(window, found.items())))
            # A list that is full of real findings may have left some out.
            if not (may_halve and found.is_full() and len(reading.sources) * 2 > len(found.items())):
                return results
        return results + [result for half in window.halves() for result in self._read(half, halvings + 1)]

    def _verify(self, window: Window, items: Sequence[Quoting]) -> dict[str, Quotation]:
        findings = {item.quote: item.finding for item in items if item.quote.strip()}
        sources = {quote: self._locate(window, quote) for quote in findings}
        if missing := [quote for quote, source in sources.items() if not source]:
            for quote, second_try in zip(missing, self._requote(window, missing), strict=False):
                source = self._locate(window, second_try)
                if source and is_correction(source, quote, findings[quote]):
                    sources[quote] = source
        return {quote: source for quote, source in sources.items() if source}

    def _locate(self, window: Window, quote: str) -> Quotation | None:
        find = partial(find_quote, window.document, quote, in_header=self._in_header)
        return find(window.start, window.end) or find()

    def _requote(self, window: Window, missing: Sequence[str]) -> list[str]:
        listed = "\n".join(f"{number}. {clip(quote, 160)}" for number, quote in enumerate(missing, 1))
        messages = [
            Message("system", _REQUOTE),
            Message("user", f"{_presented(window)}\n\nQuotes:\n{listed}"),
        ]
        schema = forms.record(quotes=forms.listing(forms.QUOTE, len(missing), len(missing)))
        room = max(32, min(self._reply_tokens, self._calls.limit - size_of(messages)))
        try:
            return self._calls.structured(messages, _Requoted, schema, room).quotes
        except (BadReply, ContextTooLong, BudgetSpent):
            return []


def _presented(window: Window) -> str:
    """Without the document's id, which changes when an older one is added and would empty the cache."""
    document = window.document
    return f"From {clip(document.name, 60)} ({document.date or 'undated'}):\n<text>\n{window.text}\n</text>"


def as_many_as_fit(items: Sequence[T], line: Callable[[T], str], tokens: int) -> list[T]:
    kept = []
    for item in items:
        if (tokens := tokens - estimate_tokens(line(item)) - 2) < 0:
            break
        kept.append(item)
    return kept

"""Runs a model's Python in pydantic-monty: no files, network or environment, and limits on all the rest."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

from msgspec import Struct
from pydantic_monty import Monty, MontyError, MontyRuntimeError, MontySession, MontySyntaxError

from backtrail.base.text.prose import clip
from backtrail.errors import BacktrailError

_RESTARTED = "The sandbox was restarted: `documents` is there again, and every other variable is gone."
# In Monty a generator expression, `re.finditer`, `enumerate` and `zip` give lists, which `next` refuses.
_PRELUDE = """
documents = []
_next = next
def next(items, *default):
    if isinstance(items, list):
        return items.pop(0) if items else _next(iter(items), *default)
    return _next(items, *default)
"""


class SandboxLimits(Struct, frozen=True):
    """`seconds` is for one snippet, without the time that it waits for a model."""

    seconds: float = 30
    memory_bytes: int = 512 << 20
    output_characters: int = 20_000
    host_calls: int = 100_000


class Outcome(NamedTuple):
    output: str
    failed: bool


class _Printed:
    """Keeps the start and the end of any amount of output."""

    def __init__(self, limit: int) -> None:
        self._head_room, self._tail_room = limit * 4 // 5, limit // 5
        self._head = self._tail = ""
        self._total = 0

    def __call__(self, _stream: str, text: str) -> None:
        self._total += len(text)
        taken = self._head_room - len(self._head)
        self._head += text[:taken]
        self._tail = (self._tail + text[taken:])[-self._tail_room :]

    def __str__(self) -> str:
        cut = self._total - len(self._head) - len(self._tail)
        return self._head + (f"\n[{cut:,} characters were cut. Print less.]\n" if cut else "") + self._tail


class Sandbox:
    """Variables and functions last from one `run` to the next, also after an exception.

    What `functions` raise reaches the code as an exception. `run` also raises Ctrl-C and backtrail's errors.
    """

    def __init__(
        self,
        documents: list[dict[str, Any]],
        functions: Mapping[str, Callable[..., Any]],
        limits: SandboxLimits,
    ) -> None:
        self._documents = documents
        self._functions = {name: self._guarded(function) for name, function in functions.items()}
        self._fatal: BaseException | None = None
        self._limits = limits
        self._pool_scope, self._session_scope = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        try:
            self._pool = self._pool_scope.enter_context(Monty(request_timeout=self._limits.seconds + 120))
            self._session = self._start()
        except (MontyError, OSError, RuntimeError) as error:
            self.__exit__()
            raise BacktrailError(f"The sandbox cannot start: {error}. Pass --strategy sweep.") from error
        return self

    def __exit__(self, *_: object) -> None:
        with self._pool_scope:
            self._session_scope.close()

    def run(self, code: str) -> Outcome:
        printed = _Printed(self._limits.output_characters)
        value, failure = None, None
        try:
            value = self._session.feed_run(
                code, external_lookup=self._functions, print_callback=self._guarded(printed)
            )
        except MontyError as error:
            failure = error
        if self._fatal:
            raise self._fatal
        if failure:
            printed("stderr", self._explain(failure))
        elif value is not None:
            printed("stdout", value if isinstance(value, str) else repr(value))
        return Outcome(str(printed), failed=failure is not None)

    def _guarded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Monty hands every exception to the code, which could catch Ctrl-C and carry on."""

        def call(*arguments: Any, **keywords: Any) -> Any:
            if self._fatal:
                raise self._fatal
            try:
                return function(*arguments, **keywords)
            except (KeyboardInterrupt, BacktrailError) as error:
                self._fatal = error
                raise

        return call

    def _start(self) -> MontySession:
        self._session_scope.close()
        # The documents, and one working copy of them, do not count against the model's memory.
        size = sum(len(document["content"].encode()) for document in self._documents)
        checkout = self._pool.checkout(
            limits={
                "max_feed_duration_secs": self._limits.seconds,
                "max_memory": self._limits.memory_bytes + 2 * size,
                "max_suspensions": self._limits.host_calls,
            },
            os_policy={"sleep": "zero"},
        )
        session = self._session_scope.enter_context(checkout)
        session.feed_run(_PRELUDE)
        for document in self._documents:
            session.feed_run("documents.append(_document)\n_document = None", inputs={"_document": document})
        return session

    def _explain(self, error: MontyError) -> str:
        if not isinstance(error, MontyRuntimeError | MontySyntaxError):
            message = f"{type(error).__name__}: {error}"
        else:
            # A full traceback repeats and underlines each line, and one line can be a whole result.
            places = [f"Line {at.line}: {clip(at.source_line or '', 100)}" for at in error.traceback()[-3:]]
            message = "\n".join([*places, error.display("type-msg")])
            if not isinstance(error.exception(), TimeoutError | MemoryError):
                return message
        # Monty promises nothing about its heap after a crash, or once time or memory has run out.
        self._session = self._start()
        return f"{message}\n{_RESTARTED}"

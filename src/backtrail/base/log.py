"""What `-v` shows: steps, timings, and errors that did not stop the work."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager


def log_step(message: str, since: float | None = None) -> None:
    """`since` is the `time.monotonic()` at which the step began."""
    # Importing logging is slow, and until someone has, nobody can have asked for these.
    if "logging" in sys.modules:
        import logging  # waits if another thread is still importing it

        took = "" if since is None else f" in {(time.monotonic() - since) * 1000:.0f} ms"
        logging.getLogger("backtrail").info("%s%s", message, took)


def log_ignored(depth: int = 1) -> None:
    """Call it in an `except` block that carries on, so that the error does not vanish."""
    error, caller = sys.exception(), sys._getframe(depth)
    place = f"{caller.f_globals['__name__']}.{caller.f_code.co_name}"
    log_step(f"ignored in {place}: {type(error).__name__}: {error}")


@contextmanager
def ignoring(*kinds: type[BaseException]) -> Iterator[None]:
    """Like `contextlib.suppress`, but `-v` shows the error."""
    try:
        yield
    except kinds:
        log_ignored(depth=3)  # past this function and contextlib

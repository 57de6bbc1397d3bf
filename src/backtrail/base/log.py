"""The steps and timings that `-v` shows."""

import sys
import time


def log_step(message: str, since: float | None = None) -> None:
    """`since` is the `time.monotonic()` at which the step began."""
    # Importing logging is slow, and until someone has, nobody can have asked for these.
    if logging := sys.modules.get("logging"):
        took = "" if since is None else f" in {(time.monotonic() - since) * 1000:.0f} ms"
        logging.getLogger("backtrail").info("%s%s", message, took)

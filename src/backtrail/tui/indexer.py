"""A process that keeps the store and the search index current while the picker is open.

In a thread, a first index would compete with typing for the interpreter. It reports on stdout, and
ends when its stdin closes, so it does not outlive the picker.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping

from msgspec import Struct, field, json

from backtrail.base import subprocesses
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.features.search.indexer import follow

_START = "from backtrail.tui.indexer import serve; serve()"
_DIED = "Reading new sessions stopped. `backtrail index` shows why."


class News(Struct):
    """The store or the live state may have changed. `doing` is empty once all is read."""

    doing: str = ""
    warnings: list[str] = field(default_factory=list)
    failure: str | None = None


class IndexerProcess:
    """The picker's end. Make it early: the process gets ready while the picker loads."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._is_closed = False
        self._listener: threading.Thread | None = None
        self._process = subprocess.Popen(
            subprocesses.python("-c", _START),
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def listen(self, on_news: Callable[[News], object]) -> None:
        """`on_news` is called from another thread, beginning with what was reported so far."""
        self._listener = threading.Thread(target=self._relay, args=(on_news,), daemon=True)
        self._listener.start()

    def close(self) -> None:
        """Every write is a transaction, so what was read is kept."""
        self._is_closed = True
        with self._process:
            self._process.kill()
            if self._listener:
                self._listener.join()

    def _relay(self, on_news: Callable[[News], object]) -> None:
        assert self._process.stdout
        news = News()
        for line in self._process.stdout:
            if line.endswith(b"\n"):
                on_news(news := json.decode(line, type=News))
        if not self._is_closed and not news.failure:
            on_news(News(failure=_DIED))


def serve() -> None:
    picker = subprocesses.take_stdout(buffering=0)
    threading.Thread(target=_end_with_picker, daemon=True).start()
    try:
        with Workspace() as workspace:
            follow(
                workspace, lambda doing: picker.write(json.encode(News(doing, workspace.warnings)) + b"\n")
            )
    except BacktrailError as error:
        picker.write(json.encode(News(failure=str(error))) + b"\n")


def _end_with_picker() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)

"""A process that keeps the store and the search index current while the picker is open.

In a thread, a first index would compete with typing for the interpreter. It reports on stdout, and
ends when its stdin closes, so it does not outlive the picker.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import BinaryIO, NoReturn

from msgspec import Struct, field, json

from backtrail.base import subprocesses
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError

_START = "from backtrail.tui.indexer import serve; serve()"
_FIRST_READ_SECONDS = 0.1
_PROGRESS_SECONDS = 0.7
_SWEEP_SECONDS = 30
_NICENESS = 5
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


class _Rounds:
    def __init__(self, workspace: Workspace, picker: BinaryIO) -> None:
        self._workspace, self._picker, self._next_progress = workspace, picker, 0.0
        self._doing = ""
        workspace.progress = self._progress

    def run(self) -> NoReturn:
        # The newest sessions, sooner than the workers of a large refresh could start.
        if not self._workspace.refresh(RefreshOptions(wait=0, budget=_FIRST_READ_SECONDS)).complete:
            self._tell("Reading sessions")
        os.nice(_NICENESS)  # typing comes before the rest
        from backtrail.core.live.watch import POLL_SECONDS, Watcher

        watcher = Watcher(self._workspace)
        while True:
            self._read_everything()
            next_sweep = time.monotonic() + _SWEEP_SECONDS
            while time.monotonic() < next_sweep:
                if watcher.poll() or self._doing:
                    self._index()
                    self._tell("")
                time.sleep(POLL_SECONDS)

    def _read_everything(self) -> None:
        # Another process may be at it. Its work shows as it goes.
        while not (report := self._workspace.refresh(RefreshOptions(wait=_PROGRESS_SECONDS))).complete:
            self._tell("Reading sessions")
        if report.changed:
            self._tell("Indexing words")
        while not self._index():
            self._tell("Indexing words")
            time.sleep(_PROGRESS_SECONDS)
        self._tell("")

    def _index(self) -> bool:
        from backtrail.features.search.indexing import catch_up

        return catch_up(self._workspace, wait=0)

    def _progress(self, what: str, done: int, total: int) -> None:
        if done < total and time.monotonic() >= self._next_progress:
            self._tell(f"{what} {done / total:.0%}")
            self._next_progress = time.monotonic() + _PROGRESS_SECONDS

    def _tell(self, doing: str) -> None:
        self._doing = doing
        self._picker.write(json.encode(News(doing, self._workspace.warnings)) + b"\n")


def serve() -> None:
    picker = subprocesses.take_stdout(buffering=0)
    threading.Thread(target=_end_with_picker, daemon=True).start()
    try:
        with Workspace() as workspace:
            _Rounds(workspace, picker).run()
    except BacktrailError as error:
        picker.write(json.encode(News(failure=str(error))) + b"\n")


def _end_with_picker() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)

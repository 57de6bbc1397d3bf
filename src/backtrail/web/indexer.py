"""Keeps the store, the keyword index and the vectors up to date while the server runs."""

import logging
import subprocess
import threading
import time

from backtrail.base import subprocesses
from backtrail.core.workspace import Workspace
from backtrail.features.browse.listing import content_stamp
from backtrail.features.search import indexer
from backtrail.web.background import RepeatingTask
from backtrail.web.changes import ChangeFeed
from backtrail.web.workspaces import Workspaces

log = logging.getLogger(__name__)

_WATCHED_SECONDS = 10
_UNWATCHED_SECONDS = 120
# More work than this goes to another process: a busy thread would slow every request.
_SMALL_JOB_SECONDS = 0.5
_BETWEEN_BIG_JOBS_SECONDS = 5
_LONGEST_WAIT_SECONDS = 3
_EMBEDDER_RETRY_SECONDS = 600


class IndexerThread(RepeatingTask):
    """`complete` and `warnings` describe the last round."""

    def __init__(self, workspaces: Workspaces, feed: ChangeFeed, embedder: "Embedder | None") -> None:
        super().__init__(workspaces)
        self.complete = False
        self.warnings: list[str] = []
        self._feed, self._embedder = feed, embedder
        self._rounds = threading.Condition()
        self._busy_since: float | None = None
        self._covered_until = self._last_big_job = -float("inf")
        self._stamp: object = None

    def freshen(self, max_age: float, *, wait: bool) -> None:
        """Start a round unless one began within `max_age` seconds. A long round is never waited for."""
        now = time.monotonic()
        wanted = now - max_age
        with self._rounds:
            if self._covered_until >= wanted:
                return
            if self._busy_since is None or self._busy_since < wanted:
                self.wake.set()
            if wait or self._stamp is None:
                patience = (self._busy_since or now) + _LONGEST_WAIT_SECONDS - now
                self._rounds.wait_for(lambda: self._covered_until >= wanted, max(0, patience))

    def work(self) -> float:
        self._busy_since = started = time.monotonic()
        try:
            self._round(self.workspaces.current())
        finally:
            with self._rounds:
                self._busy_since, self._covered_until = None, started
                self._rounds.notify_all()
            self._feed.update(indexing=False)
        if not self.complete:
            return _BETWEEN_BIG_JOBS_SECONDS
        return _WATCHED_SECONDS if self._feed.is_watched else _UNWATCHED_SECONDS

    def _round(self, workspace: Workspace) -> None:
        is_done = _catch_up(workspace)
        if not is_done and time.monotonic() - self._last_big_job >= _BETWEEN_BIG_JOBS_SECONDS:
            self.complete = False
            self._feed.update(indexing=True)
            self._index_in_another_process(workspace)
            self._last_big_job = time.monotonic()
            if self.stopping.is_set():
                return
            is_done = _catch_up(workspace := self.workspaces.current())
        self.complete, self.warnings = is_done, list(workspace.warnings)
        self.report(workspace.warnings)
        before, self._stamp = (
            self._stamp,
            (content_stamp(workspace), self.workspaces.edition()),
        )
        if self._embedder and before != self._stamp:
            self._embedder.wake.set()

    def _index_in_another_process(self, workspace: Workspace) -> None:
        # The next round repeats any warning.
        command = subprocesses.python("-m", "backtrail", "index", "--no-embed")
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, env=workspace.env, stdin=quiet, stdout=quiet, stderr=quiet) as child:
            while child.poll() is None:
                if self.stopping.wait(0.1):
                    child.terminate()
                    break


def _catch_up(workspace: Workspace) -> bool:
    indexer.update(workspace, wait=_SMALL_JOB_SECONDS, budget=_SMALL_JOB_SECONDS)
    return workspace.complete


class Embedder(RepeatingTask):
    """Loads the model, and gives new text its vectors on one core."""

    def __init__(self, workspaces: Workspaces) -> None:
        super().__init__(workspaces)
        self._asked_for: str | None = None

    def work(self) -> float:
        workspace = self.workspaces.current()
        model = workspace.settings.embed_model
        # Each model's download is tried once.
        if workspace.settings.background_index and self._asked_for != model:
            self._asked_for = model
            indexer.fetch_model(workspace, log.warning)
        has_more = indexer.embed_some(workspace, self.stopping.is_set)
        self.report(workspace.warnings)
        return 0 if has_more else _EMBEDDER_RETRY_SECONDS

"""What one running server is made of, besides its routes."""

import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from msgspec import Struct

from backtrail.web.changes import ChangeFeed
from backtrail.web.indexer import Embedder, IndexerThread
from backtrail.web.live_watcher import LiveWatcher
from backtrail.web.responses import prepare_pages
from backtrail.web.syncer import Syncer
from backtrail.web.workspaces import Workspaces

# Python runs one thread at a time, so more of them would only take turns.
_WORKERS = 4
_STOP_SECONDS = 3


class Options(Struct, frozen=True, kw_only=True):
    """`summarizer` and `model` answer questions. Without `embed`, search uses keywords alone."""

    notify: bool = False
    embed: bool = True
    summarizer: str | None = None
    model: str | None = None


class Services:
    def __init__(self, env: Mapping[str, str], options: Options) -> None:
        self.options, self.workspaces, self.feed = options, Workspaces(env), ChangeFeed()
        self.workers = ThreadPoolExecutor(_WORKERS, "request")
        embedder = Embedder(self.workspaces) if options.embed else None
        self.indexer = IndexerThread(self.workspaces, self.feed, embedder)
        self.syncer = Syncer(self.workspaces)
        watcher = LiveWatcher(self.workspaces, self.feed, self.syncer, notify=options.notify)
        self._tasks = [task for task in (self.indexer, watcher, self.syncer, embedder) if task]

    @contextmanager
    def running(self) -> Iterator[None]:
        for task in self._tasks:
            task.start()
        self.workers.submit(prepare_pages)
        try:
            yield
        finally:
            self.workers.shutdown(wait=False, cancel_futures=True)
            for task in self._tasks:
                task.stop()
            deadline = time.monotonic() + _STOP_SECONDS
            for task in self._tasks:
                task.join(max(0, deadline - time.monotonic()))

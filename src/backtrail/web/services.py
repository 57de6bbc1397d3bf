"""What one running server is made of, besides its routes."""

import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from msgspec import Struct

from backtrail.web.changes import Pulse
from backtrail.web.indexer import Embedder, Keeper
from backtrail.web.live_watcher import Lookout
from backtrail.web.responses import prepare_pages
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
        self.options, self.workspaces, self.pulse = options, Workspaces(env), Pulse()
        self.workers = ThreadPoolExecutor(_WORKERS, "request")
        embedder = Embedder(self.workspaces) if options.embed else None
        self.keeper = Keeper(self.workspaces, self.pulse, embedder)
        lookout = Lookout(self.workspaces, self.pulse, notify=options.notify)
        self._chores = [chore for chore in (self.keeper, lookout, embedder) if chore]

    @contextmanager
    def running(self) -> Iterator[None]:
        for chore in self._chores:
            chore.start()
        self.workers.submit(prepare_pages)
        try:
            yield
        finally:
            self.workers.shutdown(wait=False, cancel_futures=True)
            for chore in self._chores:
                chore.stop()
            deadline = time.monotonic() + _STOP_SECONDS
            for chore in self._chores:
                chore.join(max(0, deadline - time.monotonic()))

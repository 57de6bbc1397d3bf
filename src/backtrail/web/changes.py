"""The server's state in brief, which threads update and open tabs wait on."""

import asyncio
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import Struct, structs

# Longer than a tab's wait for the next state.
_ATTENTION_SECONDS = 60
_BETWEEN_POLLS_SECONDS = 1


class Announcement(Struct, frozen=True):
    """A notification for a tab to raise."""

    id: str
    headline: str
    body: str
    url: str


class ServerState(Struct, frozen=True, kw_only=True):
    """`content` changes with anything that a page shows, and `states` when a session's state does.

    `needs` is the length of the queue, and `waiting` counts the sessions with a prompt on screen.
    """

    id: str
    content: str = ""
    states: str = ""
    waiting: int = 0
    needs: int = 0
    running: int = 0
    indexing: bool = False
    problem: str | None = None
    notices: tuple[Announcement, ...] = ()


def new_id() -> str:
    return os.urandom(6).hex()


class ChangeFeed:
    def __init__(self) -> None:
        self.state = ServerState(id=new_id())
        self.visited = threading.Event()
        self._lock = threading.Lock()
        self._waiting: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}
        self._last_visit = self._last_notifier = -float("inf")
        self._notifiers = 0

    def update(self, **changes: Any) -> None:
        with self._lock:
            if (changed := structs.replace(self.state, **changes)) == self.state:
                return
            self.state = structs.replace(changed, id=new_id())
        self.wake_listeners()

    def wake_listeners(self) -> None:
        for event, loop in self._waiting.copy().items():
            with suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(event.set)

    @contextmanager
    def listening(self, *, notifies: bool) -> Iterator[asyncio.Event]:
        """The event is set at the next state. `notifies` says that this tab raises notifications."""
        event = asyncio.Event()
        self._waiting[event] = asyncio.get_running_loop()
        self._notifiers += notifies
        try:
            yield event
        finally:
            del self._waiting[event]
            if notifies:
                self._last_notifier = time.monotonic()
                self._notifiers -= 1

    def note_visit(self) -> None:
        self._last_visit = time.monotonic()
        self.visited.set()

    @property
    def is_watched(self) -> bool:
        return time.monotonic() - self._last_visit < _ATTENTION_SECONDS

    @property
    def has_notifying_tab(self) -> bool:
        return bool(self._notifiers) or time.monotonic() - self._last_notifier < _BETWEEN_POLLS_SECONDS

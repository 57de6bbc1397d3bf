"""A background thread that repeats one piece of work, and outlives its failures."""

import logging
import threading

from backtrail.errors import BacktrailError
from backtrail.web.workspaces import Workspaces

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2
_RETRY_AFTER_FAULT_SECONDS = 30


class RepeatingTask(threading.Thread):
    """Set `wake` to end its rest early."""

    def __init__(self, workspaces: Workspaces, wake: threading.Event | None = None) -> None:
        super().__init__(name=type(self).__name__, daemon=True)
        self.workspaces, self.wake = workspaces, wake or threading.Event()
        self.stopping = threading.Event()
        self._reported: set[str] = set()

    def work(self) -> float:
        """Do it once, and return the seconds to rest."""
        raise NotImplementedError

    def run(self) -> None:
        while not self.stopping.is_set():
            self.wake.clear()
            try:
                rest = self.work()
            except (BacktrailError, OSError) as error:
                self.failed(str(error))
                self.stopping.wait(_RETRY_SECONDS)
            except Exception:  # the pages must not silently go stale for good
                log.exception("%s failed, and will try again.", self.name)
                self.stopping.wait(_RETRY_AFTER_FAULT_SECONDS)
            else:
                if not self.stopping.is_set():
                    self.wake.wait(rest)
        self.workspaces.close()

    def failed(self, message: str) -> None:
        self.report([message])

    def report(self, warnings: list[str]) -> None:
        """Each is logged once."""
        for warning in warnings:
            if warning not in self._reported:
                self._reported.add(warning)
                log.warning("warning: %s", warning)

    def stop(self) -> None:
        self.stopping.set()
        self.wake.set()

"""Work that must stay off the thread that draws."""

import queue
import threading
from collections.abc import Callable, Mapping

from backtrail.core.workspace import Workspace

Job = Callable[[Workspace], None]


class WorkThread:
    """Runs jobs in order, with a workspace of its own. Unlike Textual's workers, it never delays an exit."""

    def __init__(
        self,
        env: Mapping[str, str],
        on_warning: Callable[[str], object],
        on_error: Callable[[Exception], object],
    ) -> None:
        self._env, self._on_warning, self._on_error = env, on_warning, on_error
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._newest: dict[str, Job] = {}
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        self._jobs.put(job)

    def supersede(self, kind: str, job: Job) -> None:
        """Submit a job that takes the place of any of its kind that has not begun."""

        def run_newest(workspace: Workspace) -> None:
            if newest := self._newest.pop(kind, None):
                newest(workspace)

        self._newest[kind] = job
        self.submit(run_newest)

    def close(self, patience: float) -> None:
        self._newest.clear()
        self._jobs.put(None)
        self._thread.join(patience)

    def _run(self) -> None:
        workspace = None
        while job := self._jobs.get():
            try:
                workspace = workspace or Workspace(self._env, freshness=None)
                job(workspace)
                while workspace.warnings:
                    self._on_warning(workspace.warnings.pop(0))
            except Exception as error:  # the drawing thread shows it or raises it
                self._on_error(error)
        if workspace:
            workspace.close()

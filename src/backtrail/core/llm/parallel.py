"""Several model calls at once."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from backtrail.core.llm.errors import ModelError, ModelUnavailable

Job = TypeVar("Job")
Result = TypeVar("Result")

# A model that fails this often in a row will not do better on the rest.
_MOST_FAILURES = 3


def outcomes(
    call: Callable[[Job], Result], jobs: Iterable[Job], at_once: int
) -> Iterator[tuple[Job, Result | ModelError]]:
    """Each job with its result or failure, as they finish. It starts no more once the model is no use.

    `jobs` is read on the caller's thread. Unlike a thread pool, this lets Ctrl-C end the program at once.
    """
    finished: queue.SimpleQueue[tuple[Job, Result | Exception]] = queue.SimpleQueue()

    def work(job: Job) -> None:
        try:
            finished.put((job, call(job)))
        except Exception as error:  # raised again on the caller's thread
            finished.put((job, error))

    waiting, running, failures = iter(jobs), 0, 0
    while True:
        for _, job in zip(range(at_once - running), waiting, strict=False):
            threading.Thread(target=work, args=(job,), daemon=True).start()
            running += 1
        if not running:
            return
        job, outcome = finished.get()
        running -= 1
        if isinstance(outcome, Exception) and not isinstance(outcome, ModelError):
            raise outcome
        failures = failures + 1 if isinstance(outcome, ModelError) else 0
        if failures >= _MOST_FAILURES or isinstance(outcome, ModelUnavailable):
            waiting = iter(())
        yield job, outcome

"""Worker processes for large refreshes.

They are plain subprocesses: forking is unsafe beside a server's threads, and multiprocessing's
spawn would run a library user's script again. A worker ends when its stdin closes, so none
outlives a killed parent.
"""

import gc
import os
import pickle
import queue
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor

from backtrail.base import subprocesses
from backtrail.base.log import ignoring, log_ignored
from backtrail.core.ingest.job import Done, Failed, Job, run_job

_START = "from backtrail.core.ingest.workers import serve; serve()"


class Workers:
    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size)
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._started: list[subprocess.Popen[bytes]] = []
        self._is_closed = False
        for _ in range(size):
            self._idle.put(self._start())

    def submit(self, job: Job) -> "Future[Done | Failed]":
        return self._threads.submit(self._run, job)

    def close(self) -> None:
        self._is_closed = True
        for process in self._started:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._started:
            with ignoring(OSError), process:
                process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            subprocesses.python("-c", _START),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=subprocesses.environment_with_our_imports(),
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        self._started.append(process)
        return process

    def _run(self, job: Job) -> Done | Failed:
        try:
            request = pickle.dumps(job)
        except (pickle.PicklingError, TypeError, AttributeError):
            return run_job(job)  # a plugin that holds something which cannot be sent
        process = self._idle.get()
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(request)
            process.stdin.flush()
            result: Done | Failed = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            log_ignored()
            process.kill()
            if not self._is_closed:
                process = self._start()
            return Failed("the process reading it died. Check the free memory, and try again.")
        finally:
            self._idle.put(process)
        return result


def serve() -> None:
    replies = subprocesses.take_stdout()
    gc.set_threshold(50_000)  # decoded records hold no cycles, so most collections would find nothing
    try:
        while True:
            pickle.dump(run_job(pickle.load(sys.stdin.buffer)), replies)
            replies.flush()
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        os._exit(0)

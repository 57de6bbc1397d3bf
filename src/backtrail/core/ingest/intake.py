"""Reading the sessions that changed, and committing each read. A refresh that finds none never loads this."""

import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing

from msgspec import structs

from backtrail.base import subprocesses
from backtrail.base.git.layout import Checkout, find_checkout
from backtrail.base.log import log_step
from backtrail.base.paths import Paths
from backtrail.base.scrub import REDACTED, Cleaner
from backtrail.base.text.prose import count
from backtrail.core.ingest import other_copies
from backtrail.core.ingest.exclusion import Exclusions
from backtrail.core.ingest.job import Done, Failed, Job, read_whole, run_job
from backtrail.core.ingest.scan import Found, Identity, Progress, parser_version
from backtrail.store import checkpoints, writer
from backtrail.store.database import Store
from backtrail.store.other_copies import keep_own_turns
from backtrail.store.records import Batch

_PARALLEL_FROM_BYTES = 24 << 20
_MOST_WORKERS = 4
_MOST_WARNINGS_OF_A_KIND = 5


class Intake:
    """Use it under the refresh lock. It starts no read after `deadline`, a `time.monotonic()`."""

    def __init__(
        self,
        store: Store,
        paths: Paths,
        clean: Cleaner,
        exclusions: Exclusions,
        find_checkout: Callable[[str], Checkout | None],
        *,
        deadline: float | None,
        keep_diffs: bool,
    ) -> None:
        self._store, self._paths, self._clean, self._exclusions = store, paths, clean, exclusions
        self._find_checkout, self._deadline, self._keep_diffs = find_checkout, deadline, keep_diffs
        self.changed: set[Identity] = set()
        self._skipped: dict[str, Counter[str]] = {}
        self._failures: list[str] = []
        self._resumable: set[Identity] = set()

    def read(self, stale: list[Found], progress: Progress, *, from_start: bool) -> bool:
        """Return whether there was time for all of them."""
        known = {} if from_start else checkpoints.load_checkpoints(self._store)
        self._resumable = {
            item.identity
            for item in stale
            if item.identity in known and known[item.identity].version == parser_version(item.source)
        }
        total, done = sum(item.ref.size + 1 for item in stale), 0
        waiting = deque(stale)
        with closing(self._results(waiting)) as results:
            for item, result in results:
                if isinstance(result, Failed):
                    self._note_failure(item, result)
                elif self._commit(item, result):
                    self.changed.add(item.identity)
                    if result.more:
                        self._resumable.add(item.identity)
                        waiting.appendleft(item)
                        continue
                done += item.ref.size + 1
                progress("Reading sessions", done, total)
        return not waiting

    def _results(self, waiting: deque[Found]) -> Generator[tuple[Found, Done | Failed], None, None]:
        """Read until nothing is waiting or time is up. The caller may add to `waiting` meanwhile."""
        size = min(subprocesses.usable_cores(), _MOST_WORKERS, len(waiting))
        unread = sum(item.ref.size for item in waiting if item.identity not in self._resumable)
        if size < 2 or unread < _PARALLEL_FROM_BYTES or self._deadline is not None:
            while waiting and self._has_time():
                item = waiting.popleft()
                yield item, run_job(self._job(item))
            return
        from concurrent.futures import FIRST_COMPLETED, Future, wait

        from backtrail.core.ingest.workers import Workers

        running: dict[Future[Done | Failed], Found] = {}
        with closing(Workers(size)) as workers:
            while waiting or running:
                while waiting and len(running) < size * 2:
                    item = waiting.popleft()
                    running[workers.submit(self._job(item))] = item
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()

    def _has_time(self) -> bool:
        return self._deadline is None or time.monotonic() < self._deadline

    def read_other_copies(self, copies: Iterable[Found]) -> None:
        for item in copies:
            if not self._has_time():
                return
            for result in read_whole(
                Job(item.source, item.ref, self._clean.patterns, None, self._keep_diffs)
            ):
                if isinstance(result, Failed):
                    self._note_failure(item, result)
                    break
                if not self._is_excluded(item, result.batch):
                    keep_own_turns(self._store, result.batch)
            else:
                other_copies.note_as_read(self._store, item)

    def _note_failure(self, item: Found, failed: Failed) -> None:
        self._failures.append(f"{item.source.name}: cannot read {item.ref.path}: {failed.reason}")

    def _job(self, item: Found) -> Job:
        state = (
            checkpoints.load_state(self._store, *item.identity) if item.identity in self._resumable else None
        )
        return Job(item.source, item.ref, self._clean.patterns, state, self._keep_diffs)

    def _commit(self, item: Found, result: Done) -> bool:
        batch = result.batch
        if not self._is_excluded(item, batch) and writer.write_batch(
            self._store, batch, self._checkout(batch)
        ):
            if result.skipped:
                self._skipped.setdefault(item.source.name, Counter()).update(result.skipped)
                log_step(f"skipped in {batch.source_path}: {result.skipped}")
            return True
        seen = structs.replace(batch.checkpoint, fingerprint=item.ref.fingerprint)
        checkpoints.pass_over(self._store, *item.identity, seen)
        return False

    def _is_excluded(self, item: Found, batch: Batch) -> bool:
        cwd = batch.facts.cwd
        if not self._exclusions.folders or not cwd:
            return False
        if REDACTED in cwd and self._clean.patterns:
            if item.identity in self._resumable and checkpoints.load_state(self._store, *item.identity):
                return False  # its first part was judged and stored
            unredacted = run_job(Job(item.source, item.ref, (), None, keep_diffs=False))
            cwd = (isinstance(unredacted, Done) and unredacted.batch.facts.cwd) or cwd
        checkout = None if batch.facts.host else find_checkout(cwd, self._paths.home)
        return self._exclusions.covers(cwd, *(checkout or ()))

    def _checkout(self, batch: Batch) -> Checkout | None:
        return None if batch.facts.host or not batch.facts.cwd else self._find_checkout(batch.facts.cwd)

    def problems(self) -> Iterator[str]:
        yield from self._failures[:_MOST_WARNINGS_OF_A_KIND]
        if (rest := len(self._failures) - _MOST_WARNINGS_OF_A_KIND) > 0:
            yield f"{count(rest, 'more session')} could not be read."
        for source, reasons in self._skipped.items():
            if reasons:
                listed = ", ".join(
                    f"{number} {reason}" for reason, number in reasons.most_common(_MOST_WARNINGS_OF_A_KIND)
                )
                yield f"{source}: skipped {count(reasons.total(), 'record')} ({listed}); the rest was read."

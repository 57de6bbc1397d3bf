"""One refresh: scan, read what changed with the newest first, and commit each read."""

import os
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing

from msgspec import Struct, field, structs

from backtrail.base import subprocesses
from backtrail.base.git.layout import Checkout, find_checkout
from backtrail.base.locks import exclusive
from backtrail.base.log import ignoring, log_step
from backtrail.base.paths import Paths
from backtrail.base.scrub import REDACTED, Cleaner
from backtrail.base.text.prose import count
from backtrail.core.ingest import new_patterns, other_copies
from backtrail.core.ingest.duplicates import drop_yielded, merge_duplicates
from backtrail.core.ingest.exclusion import Exclusions
from backtrail.core.ingest.format_drift import drifted_sources
from backtrail.core.ingest.job import Done, Failed, Job, parser_version, read_whole, run_job
from backtrail.core.ingest.lost_worktrees import link_lost_worktrees
from backtrail.core.ingest.new_settings import apply_settings, are_exclusions_applied
from backtrail.core.ingest.scan import Found, Identity, Scan, is_current, scan_sources
from backtrail.errors import StoreError
from backtrail.sources.base import Source
from backtrail.store import checkpoints, removal, rescrub, sessions, turns, writer
from backtrail.store.database import Store
from backtrail.store.other_copies import keep_own_turns
from backtrail.store.records import Batch

# (what is being done, how much of it is done, how much there is)
Progress = Callable[[str, int, int], None]

_PARALLEL_FROM_BYTES = 24 << 20
_MOST_WORKERS = 4
_MOST_WARNINGS_OF_A_KIND = 5


class RefreshOptions(Struct, kw_only=True):
    """What a refresh must cover, and how long it may take.

    With `since`, it reads only the sessions modified after that and those in `also`.
    `wait` is how long to wait for another refresh, None for ever. After `budget` seconds
    it starts no more reads.
    """

    since: float | None = None
    also: Collection[Identity] = ()
    sources: Collection[str] | None = None
    full: bool = False
    wait: float | None = 30
    budget: float | None = None


class RefreshReport(Struct, kw_only=True):
    """`complete` is False if sessions in scope were left unread; `deferred` counts those out of scope."""

    sessions: int = 0
    changed: int = 0
    warnings: list[str] = field(default_factory=list)
    complete: bool = True
    deferred: int = 0


class Refresh:
    def __init__(
        self,
        store: Store,
        paths: Paths,
        clean: Cleaner,
        exclusions: Exclusions,
        options: RefreshOptions,
        progress: Progress | None,
        *,
        keep_diffs: bool = True,
    ) -> None:
        self._keep_diffs = keep_diffs
        self._store, self._paths, self._clean, self._options = store, paths, clean, options
        self._exclusions = exclusions
        self._progress = progress or (lambda *_: None)
        self._deadline = None if options.budget is None else time.monotonic() + options.budget
        self._report = RefreshReport()
        self._checkouts: dict[str, Checkout | None] = {}
        self._skipped: dict[str, Counter[str]] = {}
        self._failures: list[str] = []
        self._resumable: set[Identity] = set()

    def run(self, sources: Sequence[Source]) -> RefreshReport:
        started, options, store = time.monotonic(), self._options, self._store
        store.check_version()
        sources = [source for source in sources if options.sources is None or source.name in options.sources]
        # Taken first, so that a session which another refresh stores meanwhile is not thought deleted.
        presence = checkpoints.presence(store)
        scan = scan_sources(sources, self._warn)
        drop_yielded(store, scan, presence)
        log_step(f"scanned {len(scan.found)} sessions", started)
        must_scrub = not rescrub.is_scrubbed(store, self._clean)
        if store.is_read_only:
            return self._without_writing(scan, must_scrub)
        if must_scrub:
            new_patterns.refuse_destructive(store, self._clean)
        has_new_settings = must_scrub or not are_exclusions_applied(store, self._exclusions)
        if has_new_settings or self._stale(scan) or self._unread_copies(scan):
            # Nothing may be shown from rows that the current rules have not seen.
            wait = None if must_scrub and store.meta("scrubber") else options.wait
            with exclusive(self._paths.store_lock("refresh"), wait) as won:
                if won:
                    for warning in apply_settings(store, self._paths, self._clean, self._exclusions, scan):
                        self._warn(warning)
                    turns.recount_outdated(store)
                    self._read(self._stale(scan))
                    self._read_other_copies(scan)
                    merge_duplicates(store, scan)
                else:
                    self._report.complete = not self._stale(scan)
        self._note_presence(presence, scan)
        self._link_new_repositories()
        self._finish_purge()
        self._summarise_problems(scan)
        self._report.sessions = sessions.count_sessions(store)
        log_step(f"refreshed {self._report.changed} sessions", started)
        return self._report

    def _without_writing(self, scan: Scan, must_scrub: bool) -> RefreshReport:
        if must_scrub:
            raise StoreError(self._store.needs_writing("the current redaction rules cannot be applied"))
        if stale := self._stale(scan):
            self._warn(
                self._store.needs_writing(f"what is new in {count(len(stale), 'session')} is left out")
            )
        self._report.complete = not stale
        self._report.sessions = sessions.count_sessions(self._store)
        return self._report

    def _warn(self, message: str) -> None:
        if (cleaned := self._clean.path(message)) not in self._report.warnings:
            self._report.warnings.append(cleaned)

    def _stale(self, scan: Scan) -> list[Found]:
        options = self._options
        known, forgotten = checkpoints.load_checkpoints(self._store), checkpoints.forgotten(self._store)
        stale = [
            item
            for identity, item in scan.found.items()
            if identity not in forgotten and (options.full or not is_current(item, known.get(identity)))
        ]
        wanted = [
            item
            for item in stale
            if options.since is None or item.ref.modified >= options.since or item.identity in options.also
        ]
        self._report.deferred = len(stale) - len(wanted)
        self._resumable = {
            item.identity
            for item in wanted
            if not options.full
            and item.identity in known
            and known[item.identity].version == parser_version(item.source)
        }
        return sorted(wanted, key=lambda item: (item.identity not in options.also, -item.ref.modified))

    def _read(self, stale: list[Found]) -> None:
        total, done = sum(item.ref.size + 1 for item in stale), 0
        waiting = deque(stale)
        changed: set[Identity] = set()
        with closing(self._results(waiting)) as results:
            for item, result in results:
                if isinstance(result, Failed):
                    self._note_failure(item, result)
                elif self._commit(item, result):
                    changed.add(item.identity)
                    if result.more:
                        self._resumable.add(item.identity)
                        waiting.appendleft(item)
                        continue
                done += item.ref.size + 1
                self._progress("Reading sessions", done, total)
        self._report.changed = len(changed)
        self._report.complete = not waiting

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

    def _unread_copies(self, scan: Scan) -> list[Found]:
        since = self._options.since or 0
        return [item for item in other_copies.unread_copies(self._store, scan) if item.ref.modified >= since]

    def _read_other_copies(self, scan: Scan) -> None:
        for item in self._unread_copies(scan):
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

    def _find_checkout(self, cwd: str) -> Checkout | None:
        if cwd not in self._checkouts:
            found = find_checkout(cwd, self._paths.home)
            self._checkouts[cwd] = found and Checkout(*map(self._clean.path, found))
        return self._checkouts[cwd]

    def _link_new_repositories(self) -> None:
        for cwd in sessions.unlinked_folders(self._store):
            if checkout := self._find_checkout(cwd):
                sessions.link_folder(self._store, cwd, checkout)
        if self._report.changed:
            link_lost_worktrees(self._store)

    def _note_presence(self, before: checkpoints.Presence, scan: Scan) -> None:
        changes = []
        now = checkpoints.presence(self._store) if self._report.changed else before
        for identity in before.keys() & now.keys():
            (was_present, path), item = now[identity], scan.found.get(identity)
            # An older copy that was passed over does not stand in for the transcript.
            is_present = item is not None and (
                item.ref.path == path or self._clean.path(item.ref.path) == path or os.path.exists(path or "")
            )
            if is_present != was_present and (is_present or scan.covers(identity[0], path)):
                changes.append((is_present, *identity))
        if changes:
            checkpoints.set_presence(self._store, changes)

    def _finish_purge(self) -> None:
        """After this refresh's own deletions, or those of a command that was cut short."""
        if self._deadline is None and removal.is_purge_scheduled(self._store):
            with ignoring(StoreError):  # it needs free space, and stays scheduled until there is some
                removal.purge(self._store)
        rescrub.finish_purge(self._store)

    def _summarise_problems(self, scan: Scan) -> None:
        for source, problem in drifted_sources(self._store, scan).items():
            self._warn(f"{source}: {problem} Run `backtrail doctor --source {source}`.")
        for failure in self._failures[:_MOST_WARNINGS_OF_A_KIND]:
            self._warn(failure)
        if (rest := len(self._failures) - _MOST_WARNINGS_OF_A_KIND) > 0:
            self._warn(f"{count(rest, 'more session')} could not be read.")
        for source, reasons in self._skipped.items():
            if reasons:
                listed = ", ".join(
                    f"{number} {reason}" for reason, number in reasons.most_common(_MOST_WARNINGS_OF_A_KIND)
                )
                self._warn(
                    f"{source}: skipped {count(reasons.total(), 'record')} ({listed}); the rest was read."
                )

"""One refresh: scan, decide what has to be read with the newest first, and note what has gone."""

import os
import time
from collections.abc import Collection, Sequence

from msgspec import Struct, field

from backtrail.base.git.layout import Checkout, find_checkout
from backtrail.base.locks import exclusive
from backtrail.base.log import ignoring, log_step
from backtrail.base.paths import Paths
from backtrail.base.scrub import Cleaner
from backtrail.base.text.prose import count
from backtrail.core.ingest import new_patterns, other_copies
from backtrail.core.ingest.duplicates import drop_yielded, merge_duplicates
from backtrail.core.ingest.exclusion import Exclusions
from backtrail.core.ingest.format_drift import drifted_sources
from backtrail.core.ingest.scan import Found, Identity, Progress, Scan, is_current, scan_sources
from backtrail.errors import StoreError
from backtrail.sources.base import Source
from backtrail.store import checkpoints, removal, rescrub, sessions, turns
from backtrail.store.database import Store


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
        has_new_settings = must_scrub or not self._exclusions.are_applied(store)
        if has_new_settings or self._stale(scan) or self._unread_copies(scan):
            # Nothing may be shown from rows that the current rules have not seen.
            wait = None if must_scrub and store.meta("scrubber") else options.wait
            with exclusive(self._paths.store_lock("refresh"), wait) as won:
                if won:
                    self._take_in(scan)
                else:
                    self._report.complete = not self._stale(scan)
        self._note_presence(presence, scan)
        self._link_new_repositories()
        self._finish_purge()
        self._warn_of_drift(scan)
        self._report.sessions = sessions.count_sessions(store)
        log_step(f"refreshed {self._report.changed} sessions", started)
        return self._report

    def _take_in(self, scan: Scan) -> None:
        from backtrail.core.ingest.intake import Intake
        from backtrail.core.ingest.new_settings import apply_settings

        store, report = self._store, self._report
        rules = (store, self._paths, self._clean, self._exclusions)
        for warning in apply_settings(*rules, scan):
            self._warn(warning)
        turns.recount_outdated(store)
        intake = Intake(*rules, self._find_checkout, deadline=self._deadline, keep_diffs=self._keep_diffs)
        report.complete = intake.read(self._stale(scan), self._progress, from_start=self._options.full)
        report.changed = len(intake.changed)
        intake.read_other_copies(self._unread_copies(scan))
        merge_duplicates(store, scan)
        for problem in intake.problems():
            self._warn(problem)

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
        return sorted(wanted, key=lambda item: (item.identity not in options.also, -item.ref.modified))

    def _unread_copies(self, scan: Scan) -> list[Found]:
        since = self._options.since or 0
        return [item for item in other_copies.unread_copies(self._store, scan) if item.ref.modified >= since]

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
            from backtrail.core.ingest.lost_worktrees import link_lost_worktrees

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

    def _warn_of_drift(self, scan: Scan) -> None:
        for source, problem in drifted_sources(self._store, scan).items():
            self._warn(f"{source}: {problem} Run `backtrail doctor --source {source}`.")

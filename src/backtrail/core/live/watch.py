"""Following the status cheaply: a look at the signals and a few files, and a refresh only after a change."""

import time
from collections.abc import Mapping

from msgspec import Struct, structs

from backtrail.base.processes.table import read_process
from backtrail.core.live.deaths import note_death
from backtrail.core.live.machines import with_other_machines
from backtrail.core.live.notices import Notice, NoticeTracker
from backtrail.core.live.signals import Identity, Survey, settle, survey
from backtrail.core.live.status import describe_status, read_running
from backtrail.core.remotes.looking import Lookout
from backtrail.core.remotes.sightings import other_machines
from backtrail.core.sessions.describe import describe
from backtrail.core.workspace import Workspace
from backtrail.model import Session, Status
from backtrail.sources.base import LiveSignal
from backtrail.sources.readers.files import fingerprint
from backtrail.store import running, sessions
from backtrail.store.sessions import SessionRow

POLL_SECONDS = 0.8

# Claude Code writes the call that it asks about a moment after its status.
_FLUSH_SECONDS = 0.15
# What no watched file gives away, such as a new title, is picked up this often.
_SWEEP_SECONDS = 30
# Looking for a silent agent's new session may take this share of the time.
_SEARCH_SHARE = 0.004


class Change(Struct):
    status: Status
    notices: list[Notice]


class Watcher:
    """Call `poll` every `POLL_SECONDS`, from the thread that owns the workspace.

    Without `remotes`, it follows this machine alone.
    """

    def __init__(self, workspace: Workspace, *, remotes: bool = True) -> None:
        self.status: Status | None = None
        self._own_status: Status | None = None
        self._lookout = Lookout(workspace) if remotes else None
        self._elsewhere: list[tuple[str, Status | None]] = []
        self._workspace, self._tracker = workspace, NoticeTracker()
        self._seen: Survey | None = None
        self._signals: Mapping[Identity, LiveSignal] = {}
        self._guessed: set[str] = set()
        self._files: dict[str, str] = {}
        self._listing: list[str] = []
        self._store_version = 0
        self._is_settling = False
        self._next_sweep = self._next_search = 0.0

    def poll(self) -> Change | None:
        """None if all is as it was. The first call always gives the status."""
        workspace = self._workspace
        seen = survey(workspace)
        files = {path: fingerprint(path) for path in self._files}
        has_changed = self._finds_new_files(seen) or seen != self._seen or files != self._files
        # An agent writes its status and its transcript at slightly different times, so look twice.
        must_read = has_changed or self._is_settling or time.monotonic() >= self._next_sweep
        if must_read:
            if self._seen and seen != self._seen:
                time.sleep(_FLUSH_SECONDS)
            read_running(workspace, seen, also=self._signals.keys(), wait=0)
            self._seen, self._files = seen, files
            self._is_settling = has_changed or not workspace.complete
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
        signals, store_version = settle(workspace, seen), running.outside_changes(workspace.store)
        has_news = self._hears_from_remotes() or must_read
        if not has_news and (signals, store_version) == (self._signals, self._store_version):
            return None
        self._store_version = store_version
        return self._describe(signals, seen)

    def look_again(self) -> None:
        """Make the next poll describe the status afresh, after a write through this workspace."""
        self._store_version = -1

    def _hears_from_remotes(self) -> bool:
        if not self._lookout:
            return False
        self._lookout.keep(self._own_status)
        before = self._elsewhere
        self._elsewhere = [(each.name, each.current) for each in other_machines(self._workspace)]
        return before != self._elsewhere

    def _describe(self, signals: Mapping[Identity, LiveSignal], seen: Survey) -> Change | None:
        workspace, before = self._workspace, self.status
        gone = [
            row
            for identity in self._signals.keys() - signals.keys()
            if (row := sessions.session_by_id(workspace.store, *identity))
        ]
        for row in gone:
            self._note_if_dead(row, seen)
        status = self._own_status = describe_status(workspace, signals, seen.leftovers)
        if self._lookout:
            status = with_other_machines(workspace, status)
        shown = {(each.source, each.id) for each in before.sessions} if before else set()
        ended = describe(workspace, [row for row in gone if (row.source, row.id) in shown], {})
        notices = self._tracker.update(status, ended + (_ended_elsewhere(before, status) if before else []))
        self.status, self._signals, self._guessed = status, signals, set(seen.programs)
        # A file that is new here has no fingerprint yet, which makes the next poll read once more.
        self._files = {path: self._files.get(path, "") for path in self._transcripts()}
        return Change(status, notices) if notices or status != before else None

    def _note_if_dead(self, row: SessionRow, seen: Survey) -> None:
        identity = row.source, row.id
        last = self._signals[identity]
        if identity in seen.leftovers:
            note_death(self._workspace, row, certain=True)
        elif row.source in self._guessed and row.pending_key and last.pid and not read_process(last.pid):
            # A silent agent leaves no sign of how it went, but few are closed in the middle of a call.
            note_death(self._workspace, row, certain=False)

    def _transcripts(self) -> list[str]:
        store = self._workspace.store
        rows = [row for identity in self._signals if (row := sessions.session_by_id(store, *identity))]
        rows += [
            child for row in rows for child in sessions.children(store, row) if child.ending != "finished"
        ]
        paths = [row.source_path for row in rows if row.source_path]
        return paths + [f"{path}-wal" for path in paths if not path.endswith(".jsonl")]

    def _finds_new_files(self, seen: Survey) -> bool:
        """A silent agent's process can start a session, or go back to an old one, at any time."""
        if not seen.programs or time.monotonic() < self._next_search:
            return False
        from backtrail.core.ingest.scan import scan_sources

        started = time.thread_time()
        sources = [
            each
            for each in self._workspace.sources.present()
            if each.name in seen.programs and not each.root.host
        ]
        found = scan_sources(sources, self._workspace.warn).found.values()
        before, self._listing = self._listing, [item.ref.fingerprint for item in found]
        self._next_search = time.monotonic() + (time.thread_time() - started) / _SEARCH_SHARE
        return before != self._listing


def _ended_elsewhere(before: Status, status: Status) -> list[Session]:
    """Nothing has ended merely because its machine no longer answers."""
    running, unseen = {each.full_id for each in status.sessions}, {each.name for each in status.unknown}
    return [
        structs.replace(session, live=None)
        for session in before.sessions
        if session.host and session.host not in unseen and session.full_id not in running
    ]

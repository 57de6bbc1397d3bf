"""Follows the running sessions and the store, for open tabs and for desktop notifications."""

from contextlib import ExitStack

from msgspec import json

from backtrail.core.live.notices import Notice
from backtrail.core.live.notify import Notifier
from backtrail.core.live.watch import POLL_SECONDS, Watcher
from backtrail.core.pages.links import session_url
from backtrail.core.remotes.listing import load_remotes
from backtrail.core.workspace import Workspace
from backtrail.features.browse.listing import content_stamp, write_count
from backtrail.model import Status
from backtrail.sources.readers.values import digest
from backtrail.web.background import RepeatingTask
from backtrail.web.changes import Announcement, ChangeFeed, new_id
from backtrail.web.syncer import Syncer
from backtrail.web.workspaces import Workspaces

_NOTICES_KEPT = 10
# A remote may be added meanwhile.
_ASLEEP_SECONDS = 60


class LiveWatcher(RepeatingTask):
    """It sleeps while no tab is open, unless it is to notify or there are other machines to follow."""

    def __init__(self, workspaces: Workspaces, feed: ChangeFeed, syncer: Syncer, *, notify: bool) -> None:
        super().__init__(workspaces, feed.visited)
        self._feed, self._syncer, self._notify = feed, syncer, notify
        self._needs_elsewhere: set[object] = set()
        self._workspace: Workspace | None = None
        self._writes: object = None
        self._held = ExitStack()

    def work(self) -> float:
        if not (self._notify or self._feed.is_watched or load_remotes(self.workspaces.paths)):
            self._workspace = None  # what happens meanwhile is no news to the next tab
            return _ASLEEP_SECONDS
        if (workspace := self.workspaces.current()) is not self._workspace:
            self._begin(workspace)
        change = self._watcher.poll()
        writes = write_count(workspace)
        if self._watcher.status and (change or writes != self._writes):
            self._writes = writes
            self._publish(workspace, self._watcher.status, change.notices if change else [])
            self._fetch_what_needs_reading(self._watcher.status)
        self.report(workspace.warnings)
        self.stopping.wait(POLL_SECONDS)  # a visit must not hurry it
        return 0

    def failed(self, message: str) -> None:
        super().failed(message)
        self._workspace = None
        self._feed.update(problem=message, content="")

    def _begin(self, workspace: Workspace) -> None:
        self._held.close()
        self._workspace, self._watcher = workspace, Watcher(workspace)
        self._notifier = self._held.enter_context(Notifier(workspace))
        self._writes = None

    def _fetch_what_needs_reading(self, status: Status) -> None:
        """Whoever opens another machine's row in the queue wants its latest turns."""
        needs: set[object] = {(need.full_id, need.need, need.since) for need in status.queue if need.host}
        if needs - self._needs_elsewhere:
            self._syncer.wake.set()
        self._needs_elsewhere = needs

    def _publish(self, workspace: Workspace, status: Status, notices: list[Notice]) -> None:
        has_tab = self._feed.has_notifying_tab
        lives = [(each.full_id, each.live) for each in status.sessions if each.live]
        states = [(key, live.state, live.state == "waiting" and live.detail) for key, live in lives]
        needs = [(need.full_id, need.need) for need in status.queue]
        content = (content_stamp(workspace), json.encode(status), self.workspaces.edition())
        announced = (
            Announcement(new_id(), each.headline, each.body, session_url(each.session.full_id))
            for each in notices
        )
        self._feed.update(
            content=f"{digest(repr(content)):x}",
            states=f"{digest(repr((sorted(states), needs))):x}",
            waiting=sum(live.state == "waiting" for _, live in lives),
            needs=len(needs),
            running=len(lives),
            problem=None,
            notices=(*self._feed.state.notices, *announced)[-_NOTICES_KEPT:],
        )
        if self._notify and not has_tab:
            for notice in notices:
                self._notifier.send(notice)

"""Syncs with the remotes while the server runs."""

from backtrail.errors import BacktrailError
from backtrail.features.sync.remotes import sync_quietly
from backtrail.web.background import RepeatingTask

_EVERY_SECONDS = 60


class NotSyncedYet(BacktrailError):
    """A session is seen running on another machine before its turns are here."""


class Syncer(RepeatingTask):
    def work(self) -> float:
        workspace = self.workspaces.current()
        sync_quietly(workspace)
        self.report(workspace.warnings)
        return _EVERY_SECONDS

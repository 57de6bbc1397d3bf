"""Syncs with the remotes while the server runs."""

from backtrail.features.sync.remotes import sync_quietly
from backtrail.web.background import RepeatingTask

_EVERY_SECONDS = 60


class Syncer(RepeatingTask):
    def work(self) -> float:
        workspace = self.workspaces.current()
        sync_quietly(workspace)
        self.report(workspace.warnings)
        return _EVERY_SECONDS

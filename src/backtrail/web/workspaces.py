"""One workspace for each thread, opened again when the settings or the store's file have changed."""

import os
import threading
from collections.abc import Mapping

from backtrail.base.paths import find_paths
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError, InputError
from backtrail.sources.readers.files import fingerprint


class BadSettings(BacktrailError):
    """The settings file went wrong under a running server, which is no fault of the request."""


class Workspaces:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.env, self.paths = dict(env), find_paths(env)
        self._own = threading.local()

    def current(self) -> Workspace:
        """The calling thread's, with no warnings yet, over rows that the current rules have scrubbed."""
        edition = self.edition()
        if getattr(self._own, "edition", None) != edition:
            self.close()
            try:
                self._own.workspace = Workspace(self.env, freshness=None)
            except InputError as error:
                raise BadSettings(str(error)) from error
            self._own.edition = edition
        workspace: Workspace = self._own.workspace
        workspace.warnings, workspace.complete = [], True
        workspace.ensure_scrubbed()
        return workspace

    def edition(self) -> tuple[str, int | None]:
        try:
            return fingerprint(self.paths.config), os.stat(self.paths.store).st_ino
        except OSError:
            return fingerprint(self.paths.config), None

    def close(self) -> None:
        """The calling thread's."""
        self._own.edition = None
        if workspace := self._own.__dict__.pop("workspace", None):
            workspace.close()

"""Everything that a feature works with: folders, settings, the cleaner, the sources and the store."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

from backtrail.base.config import Settings, load_settings
from backtrail.base.paths import expand, find_paths
from backtrail.base.scrub import Cleaner
from backtrail.core.ingest.refresh import Progress, Refresh, RefreshOptions, RefreshReport
from backtrail.sources.registry import Registry
from backtrail.store.database import Store


class Workspace:
    """Not for sharing between threads: give each its own.

    `env` stands in for the process's environment, and `settings` for the settings file.
    """

    def __init__(self, env: Mapping[str, str] | None = None, settings: Settings | None = None) -> None:
        self.env = dict(os.environ if env is None else env)
        self.paths = find_paths(self.env)
        self.settings = settings or load_settings(self.paths.config)
        self.clean = Cleaner(self.settings.redact)
        # Problems that did not stop the work. Front ends show them.
        self.warnings: list[str] = []
        self.progress: Progress | None = None
        # False after a refresh that had to leave sessions unread.
        self.complete = True

    @cached_property
    def store(self) -> Store:
        return Store(self.paths.store)

    @cached_property
    def sources(self) -> Registry:
        return Registry(self.settings, self.paths, self.env, self.warn)

    @cached_property
    def excluded(self) -> list[Path]:
        return [expand(folder, self.paths.home) for folder in self.settings.exclude]

    def warn(self, message: str) -> None:
        if (cleaned := self.clean.path(message)) not in self.warnings:
            self.warnings.append(cleaned)

    def refresh(self, options: RefreshOptions | None = None) -> RefreshReport:
        """Bring the store up to date with the agents' files."""
        refresh = Refresh(
            self.store, self.paths, self.clean, self.excluded, options or RefreshOptions(), self.progress
        )
        report = refresh.run(self.sources.enabled)
        for warning in report.warnings:
            self.warn(warning)
        self.complete = report.complete
        return report

    def close(self) -> None:
        if store := self.__dict__.pop("store", None):
            store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

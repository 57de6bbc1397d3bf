"""Everything that a feature works with: folders, settings, the cleaner, the sources and the store."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from msgspec import Struct, structs

from backtrail.base.config import Settings, load_settings
from backtrail.base.paths import expand, find_paths
from backtrail.base.scrub import Cleaner
from backtrail.core.ingest import new_patterns
from backtrail.core.ingest.archive import Archive
from backtrail.core.ingest.exclusion import Exclusions
from backtrail.core.ingest.refresh import Refresh, RefreshOptions, RefreshReport
from backtrail.core.ingest.scan import Progress, scan_sources
from backtrail.sources.registry import Registry
from backtrail.store import rescrub
from backtrail.store.database import Store
from backtrail.store.sessions import local_projects, stored_sources


class Freshness(Struct, frozen=True):
    """How long an operation waits for another process that is reading, and how long it reads itself."""

    wait: float | None = 30
    budget: float | None = None


_PATIENT = Freshness()


class Workspace:
    """Not for sharing between threads: give each its own.

    `env` stands in for the process's environment, and `settings` for the settings file. With `freshness`
    None, operations answer from the store as it is, because something else keeps it current.
    """

    def __init__(
        self,
        env: Mapping[str, str] | None = None,
        settings: Settings | None = None,
        *,
        freshness: Freshness | None = _PATIENT,
    ) -> None:
        self.env = dict(os.environ if env is None else env)
        self.paths = find_paths(self.env)
        self.settings = settings or load_settings(self.paths.config)
        self.clean = Cleaner(self.settings.redact)
        # Problems that did not stop the work. Front ends show them.
        self.warnings: list[str] = []
        self.progress: Progress | None = None
        # False after a refresh that had to leave sessions unread.
        self.complete = True
        self.freshness = freshness
        self._has_read_all = False

    @cached_property
    def store(self) -> Store:
        return Store(self.paths.store)

    @cached_property
    def sources(self) -> Registry:
        return Registry(self.settings, self.paths, self.env, self.warn)

    @cached_property
    def excluded(self) -> list[Path]:
        return [expand(folder, self.paths.home) for folder in self.settings.exclude]

    @cached_property
    def exclusions(self) -> Exclusions:
        return Exclusions(self.excluded, self.clean)

    def archive(self) -> Archive:
        """What only the store has, as the agents' files are now."""
        return Archive(self.store, scan_sources(self.sources.present(), lambda _: None))

    def confirm_patterns(self) -> None:
        """Let the `redact` patterns erase whatever they match, even from only copies."""
        new_patterns.accept(self.store, self.clean)

    def warn(self, message: str) -> None:
        if (cleaned := self.clean.path(message)) not in self.warnings:
            self.warnings.append(cleaned)

    def refresh(self, options: RefreshOptions | None = None) -> RefreshReport:
        """Bring the store up to date with the agents' files."""
        options = options or RefreshOptions()
        projects = local_projects(self.store)  # first, as the registry keeps notes in the store's folder
        self.sources.look_in(projects)
        report = self._read_sources(options)
        # Aider's chats lie in projects, of which that reading may have brought new ones.
        if report.changed and self.sources.look_in(local_projects(self.store)):
            earlier, report = report, self._read_sources(options)
            report.changed += earlier.changed
            report.warnings = list(dict.fromkeys(earlier.warnings + report.warnings))
        return report

    def _read_sources(self, options: RefreshOptions) -> RefreshReport:
        refresh = Refresh(
            self.store,
            self.paths,
            self.clean,
            Exclusions(self.excluded, self.clean),
            options,
            self.progress,
            keep_diffs=self.settings.keep_diffs,
        )
        # A source whose folder has gone is read too, or its sessions would pass for present.
        report = refresh.run(self.sources.present(also=stored_sources(self.store)))
        for warning in report.warnings:
            self.warn(warning)
        self.complete = report.complete
        self._has_read_all |= options.since is None and options.sources is None
        return report

    def ensure_fresh(self) -> None:
        """Every operation on stored sessions begins with this. Only the first call reads anything."""
        if self.freshness and not self._has_read_all:
            self.refresh(RefreshOptions(wait=self.freshness.wait, budget=self.freshness.budget))

    def ensure_scrubbed(self) -> None:
        """Apply redaction rules that changed since the store was written, and read nothing new."""
        self.store.check_version()
        if rescrub.is_outdated(self.store, self.clean):
            self.refresh(RefreshOptions(budget=0))

    def envelope(self, result: Struct | Mapping[str, Any]) -> dict[str, Any]:
        """A result's fields with `complete` and `warnings`, as every front end's JSON has them."""
        fields = structs.asdict(result) if isinstance(result, Struct) else dict(result)
        fields["complete"] = self.complete and fields.get("complete", True)
        fields.setdefault("warnings", self.warnings)
        return fields

    def close(self) -> None:
        if store := self.__dict__.pop("store", None):
            store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

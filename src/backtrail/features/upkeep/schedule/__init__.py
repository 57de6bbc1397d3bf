"""Having the operating system run backtrail: daily, hourly or from login."""

import shlex
import sys
from collections.abc import Collection
from pathlib import Path

import backtrail
from backtrail.base.log import ignoring
from backtrail.base.paths import make_private_folder, touch_private, write_private
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.upkeep.schedule.jobs import (
    JOB_NAMES,
    Job,
    JobName,
    Scheduled,
    describe_time,
    log_file,
    make_job,
    parse_time,
)
from backtrail.features.upkeep.schedule.launchd import Launchd, protected_folder
from backtrail.features.upkeep.schedule.manager import Manager, ManagerError
from backtrail.features.upkeep.schedule.systemd import Systemd

_MANAGERS: dict[str, type[Manager]] = {"darwin": Launchd, "linux": Systemd}


class Scheduler:
    def __init__(self, workspace: Workspace, platform: str = sys.platform) -> None:
        self._workspace = workspace
        manager = _MANAGERS.get(platform)
        self._manager = manager(workspace.paths, workspace.env) if manager else None

    @property
    def is_supported(self) -> bool:
        return self._manager is not None

    def installed(self) -> list[JobName]:
        manager = self._manager
        return [name for name in JOB_NAMES if manager and any(file.exists() for file in manager.files(name))]

    def status(self) -> list[Scheduled]:
        return [self._describe(self._manager, name) for name in self.installed()] if self._manager else []

    def install(
        self, *, at: str | None = None, hourly: bool = False, serve: bool = False, port: int | None = None
    ) -> None:
        """Add or replace the jobs that are named, and leave the others."""
        workspace, time = self._workspace, None if at is None else parse_time(at)
        wanted: dict[JobName, bool] = {"daily": time is not None, "hourly": hourly, "serve": serve}
        jobs = [make_job(name, workspace.paths, workspace.env, time, port) for name in wanted if wanted[name]]
        if self._manager is None:
            raise ManagerError(
                "Scheduling needs launchd or systemd. Have this system's own scheduler run `backtrail index`."
            )
        for job in jobs:
            self._refuse_unreachable(job)
        for job in jobs:
            self._install(self._manager, job)

    def uninstall(self, names: Collection[JobName] = JOB_NAMES) -> list[JobName]:
        """Return the jobs that were there."""
        removed = [name for name in self.installed() if name in names]
        if self._manager and removed:
            for name in removed:
                self._manager.unload(name)
                for file in self._manager.files(name):
                    file.unlink(missing_ok=True)
            self._manager.notice_removal()
        return removed

    def _refuse_unreachable(self, job: Job) -> None:
        paths = self._workspace.paths
        for path in (job.launcher[0], str(job.log)):
            if not path.isprintable():
                raise InputError(f"A service cannot use the path {path!r}. Rename it to plain text.")
        if not isinstance(self._manager, Launchd):
            return
        reinstall = (
            "Install a copy outside it with `uv tool install --reinstall .` (no --editable), and use that."
        )
        for what, place, fix in (
            ("Python", sys.executable, reinstall),
            ("The backtrail package", Path(backtrail.__file__).parent, reinstall),
            ("The data folder", paths.data, "Move it, and point BACKTRAIL_HOME there."),
            ("The store", paths.store, "Move it, and point BACKTRAIL_DB there."),
        ):
            if folder := protected_folder(place, paths.home):
                raise ManagerError(f"{what} ({place}) lies under {folder}, which launchd cannot read. {fix}")

    def _install(self, manager: Manager, job: Job) -> None:
        files = manager.files(job.name)
        before = {file: file.read_bytes() for file in files if file.exists()}
        make_private_folder(self._workspace.paths.data)
        touch_private(job.log)
        for file, content in zip(files, manager.render(job), strict=True):
            write_private(file, content)
        try:
            manager.load(job.name)
        except ManagerError as error:
            self.uninstall([job.name])
            for file, content in before.items():
                write_private(file, content)
            if before:
                with ignoring(ManagerError):
                    manager.load(job.name)
            by_hand = " && ".join(shlex.join([*job.launcher, *command]) for command in job.commands)
            raise ManagerError(
                f"{self._workspace.clean.path(str(error))} The {job.name} job was not changed. "
                f"Try from a desktop or login session, or have cron run: {by_hand}"
            ) from error

    def _describe(self, manager: Manager, name: JobName) -> Scheduled:
        (program, time), (loaded, failed) = manager.read(name), manager.state(name)
        return Scheduled(
            name=name,
            when=describe_time(name, time),
            program=program,
            file=str(manager.files(name)[0]),
            log=str(log_file(self._workspace.paths, name)),
            loaded=loaded,
            failed=failed,
        )

"""What launchd and systemd have in common."""

import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from backtrail.base.paths import Paths
from backtrail.errors import BacktrailError
from backtrail.features.upkeep.schedule.jobs import Job, JobName

_TIMEOUT_SECONDS = 120


class ManagerError(BacktrailError):
    """The service manager is absent, or refused."""


class Manager(ABC):
    program: ClassVar[str]

    def __init__(self, paths: Paths, env: Mapping[str, str]) -> None:
        self.paths, self.env = paths, env

    @abstractmethod
    def files(self, name: JobName) -> list[Path]:
        """Where a job's files go. The last is the one that is loaded."""

    @abstractmethod
    def render(self, job: Job) -> list[bytes]:
        """The content of each of `files`."""

    @abstractmethod
    def read(self, name: JobName) -> tuple[str | None, tuple[int, int] | None]:
        """An installed job's program and time of day, as far as its files can be understood."""

    @abstractmethod
    def load(self, name: JobName) -> None:
        """Start a job from its files, in place of an earlier one."""

    @abstractmethod
    def unload(self, name: JobName) -> None:
        """Stop a job, if it is loaded."""

    @abstractmethod
    def state(self, name: JobName) -> tuple[bool, bool]:
        """Whether a job is loaded, and whether its last run failed."""

    def notice_removal(self) -> None:  # noqa: B027
        """Called after a job's files were deleted."""

    def attempt(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        found = shutil.which(self.program, path=self.env.get("PATH", ""))
        if found is None:
            return subprocess.CompletedProcess(arguments, 127, "", f"{self.program} is not on PATH")
        try:
            return subprocess.run(
                [found, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=self.env,
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return subprocess.CompletedProcess(arguments, 126, "", str(error))

    def demand(self, *arguments: str) -> None:
        if (done := self.attempt(*arguments)).returncode:
            said = " ".join((done.stderr or done.stdout).split()).rstrip(".") or f"exit {done.returncode}"
            raise ManagerError(f"`{self.program} {' '.join(arguments)}` failed: {said}.")

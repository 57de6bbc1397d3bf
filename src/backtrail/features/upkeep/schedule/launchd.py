"""Jobs as launchd agents."""

import os
import plistlib
import re
import shlex
import time
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from backtrail.base.log import log_ignored
from backtrail.features.upkeep.schedule.jobs import Job, JobName
from backtrail.features.upkeep.schedule.manager import Manager

# macOS lets a background agent read these only after a consent that it has no way to ask for.
_PROTECTED = ("Documents", "Desktop", "Downloads")
_SHELL = ["/bin/sh", "-c"]
_LOAD_RETRIES = 5
_RETRY_SECONDS = 0.4


class Launchd(Manager):
    program = "launchctl"

    def files(self, name: JobName) -> list[Path]:
        return [self.paths.home / "Library" / "LaunchAgents" / f"{_label(name)}.plist"]

    def render(self, job: Job) -> list[bytes]:
        agent: dict[str, Any] = {
            "Label": _label(job.name),
            "ProgramArguments": _arguments(job),
            "EnvironmentVariables": job.environment,
            "StandardOutPath": str(job.log),
            "StandardErrorPath": str(job.log),
            "Umask": 0o077,
        }
        if job.name == "serve":
            agent |= {"RunAtLoad": True, "KeepAlive": {"SuccessfulExit": False}, "AbandonProcessGroup": True}
        else:
            # Unlike StartInterval, this makes up for a run that was missed in sleep.
            when = {"Hour": job.at[0], "Minute": job.at[1]} if job.at else {"Minute": 0}
            agent |= {"StartCalendarInterval": when, "Nice": 10}
        return [plistlib.dumps(agent)]

    def read(self, name: JobName) -> tuple[str | None, tuple[int, int] | None]:
        try:
            agent = plistlib.loads(self.files(name)[0].read_bytes())
            arguments, when = agent["ProgramArguments"], agent.get("StartCalendarInterval", {})
            program = arguments[4] if arguments[:2] == _SHELL else arguments[0]
            return str(program), (int(when["Hour"]), int(when["Minute"])) if "Hour" in when else None
        except (OSError, ValueError, LookupError, TypeError, ExpatError):
            log_ignored()
            return None, None

    def load(self, name: JobName) -> None:
        self.unload(name)
        self.attempt("enable", _target(name))
        arguments = ("bootstrap", _domain(), str(self.files(name)[0]))
        # `bootout` returns before the old job has gone, and until then `bootstrap` is refused.
        for _ in range(_LOAD_RETRIES):
            if not self.attempt(*arguments).returncode:
                return
            time.sleep(_RETRY_SECONDS)
        self.demand(*arguments)

    def unload(self, name: JobName) -> None:
        self.attempt("bootout", _target(name))

    def state(self, name: JobName) -> tuple[bool, bool]:
        done = self.attempt("print", _target(name))
        return not done.returncode, bool(re.search(r"last exit code = [1-9]", done.stdout))


def protected_folder(path: str | Path, home: Path) -> Path | None:
    """The folder that hides `path` from launchd, if one does. The disk ignores case."""
    for folder in (home / name for name in _PROTECTED):
        for resolve in (os.path.abspath, os.path.realpath):
            if Path(resolve(path).casefold()).is_relative_to(resolve(folder).casefold()):
                return folder
    return None


def _arguments(job: Job) -> list[str]:
    if len(job.commands) == 1:
        return [*job.launcher, *job.commands[0]]
    script = " && ".join(f'"$@" {shlex.join(command)}' for command in job.commands)
    return [*_SHELL, script, "backtrail", *job.launcher]


def _label(name: JobName) -> str:
    return f"local.backtrail.{name}"


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _target(name: JobName) -> str:
    return f"{_domain()}/{_label(name)}"

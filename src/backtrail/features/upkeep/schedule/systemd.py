"""Jobs as systemd user units."""

import re
import shlex
from pathlib import Path

from backtrail.base.log import log_ignored
from backtrail.base.paths import path_variable
from backtrail.features.upkeep.schedule.jobs import DESCRIPTIONS, Job, JobName
from backtrail.features.upkeep.schedule.manager import Manager

_HEADER = "# Written by `backtrail schedule`. Remove it with `backtrail schedule --uninstall`."
_ENV = "/usr/bin/env"


class Systemd(Manager):
    program = "systemctl"

    def files(self, name: JobName) -> list[Path]:
        config = path_variable(self.env, "XDG_CONFIG_HOME") or self.paths.home / ".config"
        kinds = ("service",) if name == "serve" else ("service", "timer")
        return [config / "systemd" / "user" / f"backtrail-{name}.{kind}" for kind in kinds]

    def render(self, job: Job) -> list[bytes]:
        units = [_service(job)] if job.name == "serve" else [_service(job), _timer(job)]
        start = [_HEADER, "[Unit]", f"Description={DESCRIPTIONS[job.name]}", ""]
        return ["\n".join([*start, *lines, ""]).encode() for lines in units]

    def read(self, name: JobName) -> tuple[str | None, tuple[int, int] | None]:
        try:
            text = "\n".join(file.read_text("utf-8", "replace") for file in self.files(name))
            line = re.findall(r"^ExecStart=[-:@+!]*(.+)", text, re.MULTILINE)[0]
            program = next(word for word in shlex.split(line) if word != _ENV).replace("%%", "%")
        except (OSError, ValueError, IndexError, StopIteration):
            log_ignored()
            return None, None
        time = re.search(r"^OnCalendar=\*-\*-\* (\d\d):(\d\d)", text, re.MULTILINE)
        return program, (int(time[1]), int(time[2])) if time else None

    def load(self, name: JobName) -> None:
        self.demand("--user", "daemon-reload")
        self.demand("--user", "enable", self._trigger(name))
        self.demand("--user", "restart", self._trigger(name))

    def unload(self, name: JobName) -> None:
        self.attempt("--user", "disable", "--now", self._trigger(name))

    def notice_removal(self) -> None:
        self.attempt("--user", "daemon-reload")

    def state(self, name: JobName) -> tuple[bool, bool]:
        trigger = self.attempt("--user", "is-active", self._trigger(name)).stdout.strip()
        result = self.attempt("--user", "show", "--property=Result", "--value", self.files(name)[0].name)
        return trigger in ("active", "activating"), result.stdout.strip() not in ("", "success")

    def _trigger(self, name: JobName) -> str:
        return self.files(name)[-1].name


def _service(job: Job) -> list[str]:
    # systemd takes no quote or backslash in a program's path, though it does in arguments.
    launcher = [_ENV, *job.launcher] if re.search(r"""["'\\]""", job.launcher[0]) else job.launcher
    lines = [
        "[Service]",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in job.environment.items()),
        # The colon turns off $VARIABLE expansion.
        *(f"ExecStart=:{' '.join(map(_quoted, [*launcher, *command]))}" for command in job.commands),
        f"StandardOutput=append:{str(job.log).replace('%', '%%')}",
        "UMask=0077",
    ]
    if job.name != "serve":
        return [*lines, "Type=oneshot", "Nice=10"]
    # Editors and terminals that the app opened must outlive it.
    keep_running = ["Restart=on-failure", "RestartSec=10", "KillMode=process"]
    return [*lines, *keep_running, "", "[Install]", "WantedBy=default.target"]


def _timer(job: Job) -> list[str]:
    when = f"*-*-* {job.at[0]:02}:{job.at[1]:02}:00" if job.at else "hourly"
    return ["[Timer]", f"OnCalendar={when}", "Persistent=true", "", "[Install]", "WantedBy=timers.target"]


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.=:-]+", word):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'

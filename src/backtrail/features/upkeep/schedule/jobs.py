"""What is scheduled, whichever service manager runs it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

from backtrail.base import subprocesses
from backtrail.base.paths import Paths, expand
from backtrail.base.regexes import regex
from backtrail.errors import InputError

JobName = Literal["daily", "hourly", "serve"]
JOB_NAMES: tuple[JobName, ...] = ("daily", "hourly", "serve")
TITLES_AN_HOUR = 60
DESCRIPTIONS: dict[JobName, str] = {
    "daily": "Prepare the backtrail recap",
    "hourly": "Save new agent history to backtrail",
    "serve": "Run the backtrail web app",
}

_TIME = regex(r"(\d{1,2})(?:[:.h]?(\d{2})(?::00)?)? ?(?:([ap])\.?m\.?)?")
_PASSED_AS_IS = regex(
    r"(?:PYTHON)?PATH|LANG|MODEL|OLLAMA_HOST|OPENAI_BASE_URL|(?:BACKTRAIL|HF_HUB)_OFFLINE"
    r"|PG(?:PASSFILE|SERVICEFILE|SSLMODE|SSLROOTCERT|SSLCERT|SSLKEY)"
)
# Variables that move an agent's, a plugin's or a cache's folder are named alike.
_NAMES_A_PLACE = regex(r"(?!XDG_RUNTIME_DIR)[A-Z][A-Z0-9_]*_(?:HOME|DIR|DB|CACHE|APPDATA|PORTABLE)")


class Job(Struct, kw_only=True):
    """Each of `commands` follows `launcher`, in order. `at` is the daily job's hour and minute."""

    name: JobName
    launcher: list[str]
    commands: list[list[str]]
    environment: dict[str, str]
    log: Path
    at: tuple[int, int] | None = None


class Scheduled(Struct, kw_only=True):
    """An installed job. `loaded` says whether the service manager has it; `failed`, how it last ended."""

    name: JobName
    when: str
    program: str | None
    file: str
    log: str
    loaded: bool
    failed: bool


def make_job(
    name: JobName, paths: Paths, env: Mapping[str, str], at: tuple[int, int] | None, port: int | None
) -> Job:
    # `sync` comes last, since a remote that is out of reach makes it fail.
    commands = {
        "daily": [["recap", "--no-open"]],
        "hourly": [["index"], ["retitle", "--limit", str(TITLES_AN_HOUR)], ["sync"]],
        "serve": [["serve", "--no-open", "--notify", *(["--port", str(port)] if port else [])]],
    }
    return Job(
        name=name,
        # Not the link in ~/.local/bin, which uv and pipx take from each other.
        launcher=subprocesses.python("-m", "backtrail"),
        commands=commands[name],
        environment=_environment(paths, env),
        log=log_file(paths, name),
        at=at if name == "daily" else None,
    )


def log_file(paths: Paths, name: JobName) -> Path:
    return paths.logs / f"{name}.log"


def describe_time(name: JobName, at: tuple[int, int] | None) -> str:
    if name == "daily":
        return f"every day at {at[0]:02}:{at[1]:02}" if at else "at a time of your own"
    return "every hour" if name == "hourly" else "from login"


def parse_time(typed: str) -> tuple[int, int]:
    if found := _TIME.fullmatch(typed.strip().lower()):
        hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
        if minute < 60 and (1 <= hour <= 12 if half else hour < 24):
            return (hour % 12 + (12 if half == "p" else 0) if half else hour), minute
    raise InputError(f"{typed!r} is not a time of day. Write one such as 08:30 or 6pm.")


def _environment(paths: Paths, env: Mapping[str, str]) -> dict[str, str]:
    """A service does not see the shell's variables. Keys and tokens stay out of its file."""
    passed = {"HOME": str(paths.home)}
    for name, raw in sorted(env.items()):
        if not (value := raw.strip()) or not value.isprintable():
            continue
        if _PASSED_AS_IS.fullmatch(name) and (name.endswith("PATH") or not re.search("[@?]", value)):
            passed[name] = value
        elif name in ("BACKTRAIL_HOME", "BACKTRAIL_DB") or (
            _NAMES_A_PLACE.fullmatch(name) and value[0] in "/~"
        ):
            passed[name] = str(expand(value, paths.home))
    return passed

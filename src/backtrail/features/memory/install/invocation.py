"""How an agent starts this very backtrail, whatever its own PATH and environment are."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path, PurePath

from backtrail.base import subprocesses
from backtrail.base.paths import path_variable
from backtrail.sources.registry import BUILT_IN

# Codex and the desktop apps do not hand the shell's variables on to a server.
_PLACES = (
    "BACKTRAIL_HOME",
    "BACKTRAIL_DB",
    *(variable for agent in BUILT_IN.values() for variable in agent.variables),
    "HF_HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
)


def program() -> list[str]:
    """By absolute path. A link such as `~/.local/bin/backtrail` is not resolved, as it outlives upgrades."""
    name = "backtrail.exe" if os.name == "nt" else "backtrail"
    for path in (Path(os.path.abspath(sys.argv[0])), Path(sys.executable).with_name(name)):
        if path.name == name and path.is_file() and os.access(path, os.X_OK):
            return [str(path)]
    return subprocesses.python("-m", "backtrail")


def variables(env: Mapping[str, str]) -> dict[str, str]:
    """Those that say where backtrail's files are, or that forbid a download."""
    found = {name: str(path) for name in _PLACES if (path := path_variable(env, name))}
    offline = env.get("BACKTRAIL_OFFLINE", "").strip()
    return found | ({"BACKTRAIL_OFFLINE": offline} if offline else {})


def shell_command(env: Mapping[str, str], subcommand: str, platform: str = sys.platform) -> str:
    if platform == "win32":
        # The shell may be Git Bash, PowerShell or cmd. All take forward slashes, and two have no `env`.
        words = [word.replace("\\", "/") for word in (*program(), subcommand)]
        return " ".join(word if re.fullmatch(r"[\w/:.~-]+", word) else f'"{word}"' for word in words)
    settings = [f"{name}={value}" for name, value in variables(env).items()]
    return shlex.join([*(["/usr/bin/env", *settings] if settings else []), *program(), subcommand])


def flags_of(command: object, subcommand: str) -> list[str] | None:
    """The flags of a plain `backtrail SUBCOMMAND`. A user's pipeline or script around it is theirs."""
    try:
        words = shlex.split(command) if isinstance(command, str) else []
    except ValueError:
        return None
    if words and PurePath(words[0]).name == "env":
        words.pop(0)
        while words and words[0].partition("=")[0].isidentifier() and "=" in words[0]:
            words.pop(0)
    if words[1:4] == ["-P", "-m", "backtrail"]:
        words = words[3:]
    if words[1:2] != [subcommand] or PurePath(words[0]).stem != "backtrail":
        return None
    return words[2:] if all(shlex.quote(word) == word for word in words[2:]) else None

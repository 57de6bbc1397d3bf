"""How an agent starts this very backtrail, whatever its own PATH and environment are."""

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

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
    for path in (Path(os.path.abspath(sys.argv[0])), Path(sys.executable).with_name("backtrail")):
        if path.name == "backtrail" and path.is_file() and os.access(path, os.X_OK):
            return [str(path)]
    return subprocesses.python("-m", "backtrail")


def variables(env: Mapping[str, str]) -> dict[str, str]:
    """Those that say where backtrail's files are, or that forbid a download."""
    found = {name: str(path) for name in _PLACES if (path := path_variable(env, name))}
    offline = env.get("BACKTRAIL_OFFLINE", "").strip()
    return found | ({"BACKTRAIL_OFFLINE": offline} if offline else {})


def hook_command(env: Mapping[str, str]) -> str:
    settings = [f"{name}={value}" for name, value in variables(env).items()]
    return shlex.join([*(["/usr/bin/env", *settings] if settings else []), *program(), "context"])

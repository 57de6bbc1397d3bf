"""Which backtrail is running, and whether the shell would run the same one."""

import os
import platform
import sys
import sysconfig
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import apsw

import backtrail
from backtrail.core.workspace import Workspace
from backtrail.model import Check


def checks(workspace: Workspace) -> Iterator[Check]:
    yield Check(
        "installation",
        "ok",
        f"backtrail {version('backtrail')} in {Path(backtrail.__file__).parent}, on Python "
        f"{platform.python_version()} ({sys.executable}) and SQLite {apsw.sqlite_lib_version()}.",
    )
    ours = os.path.realpath(Path(sysconfig.get_path("scripts"), "backtrail"))
    commands = [
        Path(folder, "backtrail") for folder in workspace.env.get("PATH", "").split(os.pathsep) if folder
    ]
    # uv and pipx install a link. Anything else may be a shim that leads here.
    first = next((command for command in commands if os.path.lexists(command)), None)
    if first and first.is_symlink() and (target := os.path.realpath(first)) != ours:
        state = "another installation" if os.path.exists(target) else "one that was removed"
        yield Check(
            "installation: PATH",
            "warn",
            f"{first} leads to {state}: {target}.",
            "Keep one: uninstall with both uv and pipx, then install again with one of them.",
        )

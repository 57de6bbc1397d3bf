"""The demo's git repositories. Without git, the demo only lacks their state and their commits."""

import os
import shutil
import subprocess
from pathlib import Path


def git(folder: Path, *arguments: str) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    if not (program := shutil.which("git")):
        return ""
    env = {"PATH": os.environ.get("PATH", ""), "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    command = [program, "-c", "user.name=demo", "-c", "user.email=demo@example.invalid", *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False).stdout


def commit(folder: Path, message: str) -> str:
    git(folder, "add", ".")
    return git(folder, "commit", "--allow-empty", "-m", message)


def repository(home: Path, name: str, files: dict[str, str], branch: str = "main") -> Path:
    folder = home / "code" / name
    git(folder, "init", "--initial-branch", branch)
    for path, content in files.items():
        replace_file(folder / path, content)
    commit(folder, "Start")
    git(folder, "remote", "add", "origin", str(home / "remotes" / name))
    mark_pushed(folder, branch)
    return folder


def mark_pushed(folder: Path, branch: str) -> None:
    git(folder, "update-ref", f"refs/remotes/origin/{branch}", "HEAD")


def replace_file(path: Path, content: str) -> str | None:
    """What it held before, if it was there."""
    before = path.read_text(encoding="utf-8") if path.exists() else None
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")
    return before

"""Which repository and worktree a folder belongs to, read from `.git` without running git."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from backtrail.base.regexes import regex

_URL_SETTING = regex(r"^\s*url\s*=\s*(\S+)", re.MULTILINE)
_ADDRESS = regex(r"^(?:[\w+]+://)?(?:[^/]*@)?([^:/]*)(?::\d+(?=/))?[:/]*(.*?)(?:\.git)?/*$", re.DOTALL)


class Checkout(NamedTuple):
    """`repository` is the main working tree; `worktree` differs from it for a linked one."""

    repository: str
    worktree: str


def find_checkout(folder: str, home: Path) -> Checkout | None:
    if not os.path.isabs(folder):
        return None
    # Plain strings: every refresh asks this for each folder that has no repository yet.
    candidate, real_home = os.path.realpath(folder), os.path.realpath(home)
    while True:
        if os.path.isfile(os.path.join(candidate, ".git", "HEAD")):
            return Checkout(candidate, candidate)
        if os.path.isfile(os.path.join(candidate, ".git")):
            return Checkout(str(_main_tree(Path(candidate))), candidate)
        parent = os.path.dirname(candidate)
        # A dotfiles repository in the home folder does not own every folder below it.
        if parent in (candidate, real_home):
            return None
        candidate = parent


def remote_name(url: str) -> str:
    """`host/path`, which is the same over SSH and HTTPS and holds no password."""
    return _ADDRESS.sub(r"\1/\2", url.strip()[:2000], count=1).lower() if url.strip() else ""


def remotes_of(repository: str) -> list[str]:
    return [remote_name(url) for url in _URL_SETTING.findall(_read(Path(repository, ".git", "config")))]


def linked_worktrees(repository: str) -> list[str]:
    """git remembers one whose folder was deleted, until it is pruned."""
    pointers = (_read(path).strip() for path in Path(repository, ".git").glob("worktrees/*/gitdir"))
    return [os.path.dirname(pointer) for pointer in pointers if os.path.isabs(pointer)]


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()[: 64 << 10])
    except (OSError, ValueError):
        return ""


def _main_tree(worktree: Path) -> Path:
    if not (pointer := _read(worktree / ".git")[:4096]):
        return worktree
    private = Path(os.path.realpath(worktree / pointer.removeprefix("gitdir:").strip().replace("\0", "")))
    if private.parent.name != "worktrees":
        return worktree  # a submodule is a repository of its own
    common = private.parent.parent
    return common.parent if common.name in (".git", ".bare") else common

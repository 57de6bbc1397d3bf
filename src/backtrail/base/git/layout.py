"""Which repository and worktree a folder belongs to, read from `.git` without running git."""

import os
from pathlib import Path
from typing import NamedTuple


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


def _main_tree(worktree: Path) -> Path:
    try:
        pointer = os.fsdecode((worktree / ".git").read_bytes()[:4096])
    except OSError:
        return worktree
    private = Path(os.path.realpath(worktree / pointer.removeprefix("gitdir:").strip().replace("\0", "")))
    if private.parent.name != "worktrees":
        return worktree  # a submodule is a repository of its own
    common = private.parent.parent
    return common.parent if common.name in (".git", ".bare") else common

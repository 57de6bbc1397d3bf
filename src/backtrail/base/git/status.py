"""A working tree's branch, uncommitted files and unpushed commits."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct, field

from backtrail.base.git.command import GitFailed, run_git

_THREADS = 8
# How many space-separated fields stand before the path in each kind of entry.
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


class GitStatus(Struct):
    """`dirty` is relative to the tree. `unpushed` is None without a remote. A `problem` voids the rest."""

    branch: str | None = None
    dirty: list[str] = field(default_factory=list)
    unpushed: int | None = None
    behind: int = 0
    problem: str | None = None


def read_statuses(trees: Iterable[str]) -> dict[str, GitStatus]:
    wanted = list(dict.fromkeys(trees))
    with ThreadPoolExecutor(_THREADS) as pool:
        return dict(zip(wanted, pool.map(read_status, wanted), strict=True))


def read_status(tree: str) -> GitStatus:
    if not os.path.exists(os.path.join(tree, ".git")):
        return GitStatus(problem="removed")
    try:
        return _read(tree)
    except GitFailed as failure:
        return GitStatus(problem=str(failure))


def _read(tree: str) -> GitStatus:
    status, headers = GitStatus(), {}
    listing = run_git(
        tree, "status", "--porcelain=v2", "--branch", "--untracked-files=all", "--no-renames", "-z"
    )
    for entry in listing.split("\0"):
        if entry.startswith("# "):
            name, _, value = entry[2:].partition(" ")
            headers[name] = value
        elif entry[:1] in _FIELDS_BEFORE_PATH:
            status.dirty.append(entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])[-1])
    commit, head = headers.get("branch.oid", ""), headers.get("branch.head")
    status.branch = f"detached at {commit[:7]}" if head == "(detached)" else head
    if "branch.ab" in headers:
        status.unpushed, status.behind = (abs(int(number)) for number in headers["branch.ab"].split())
    elif commit != "(initial)" and run_git(tree, "remote").strip():
        status.unpushed = int(run_git(tree, "rev-list", "--count", "HEAD", "--not", "--remotes"))
    return status

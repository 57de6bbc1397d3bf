"""A repository's commits. Where git cannot answer, there are none."""

import os
import re
from typing import NamedTuple

from backtrail.base.git.command import GitFailed, run_git
from backtrail.base.log import log_ignored

_LOG = ("log", "--no-show-signature", "--format=%H %at %ct %s")
# A partial clone would otherwise fetch what it lacks.
_OFFLINE = ("-c", "protocol.allow=never", "-c", "core.quotePath=false")


class GitCommit(NamedTuple):
    """A rebase or an amendment changes `committed_at`, and keeps `authored_at`."""

    hash: str
    authored_at: int
    committed_at: int
    subject: str


class LineOrigin(NamedTuple):
    """When a line was first committed, and in which file, relative to the tree."""

    path: str
    authored_at: int


def commits_since(tree: str, since: float) -> list[GitCommit]:
    """On any branch, and those that only the reflog remembers."""
    return _commits(_ask(tree, *_LOG, "--exclude=refs/stash", "--all", "--reflog", f"--max-age={int(since)}"))


def find_commit(tree: str, prefix: str) -> GitCommit | None:
    found = _commits(_ask(tree, *_LOG, "-1", "--end-of-options", f"{prefix}^{{commit}}", "--"))
    return found[0] if found and found[0].hash.startswith(prefix) else None


def added_lines(tree: str, commit: str) -> dict[str, list[str]]:
    """By each changed file's path, relative to the tree."""
    plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix", "--no-commit-id")
    patch = _ask(tree, "diff-tree", "--root", "-p", "-M", "-U0", *plain, commit)
    added = {}
    for part in re.split(r"^diff --git ", patch, flags=re.MULTILINE):
        header, _, hunks = part.partition("\n@@")
        if name := re.search(r"^\+\+\+ (.+?)\t?$", header, re.MULTILINE):
            added[name[1]] = [line[1:] for line in hunks.split("\n") if line.startswith("+")]
    return added


def line_origin(tree: str, path: str, line: int) -> LineOrigin | None:
    """Follows the line through renames, moves and changes of indentation. None if it is not committed."""
    answer = _ask(tree, "blame", "--porcelain", "--no-textconv", "-w", "-C", f"-L{line},{line}", "--", path)
    fields = {name: value for name, _, value in (row.partition(" ") for row in answer.split("\n"))}
    if "filename" not in fields or answer.startswith("0" * 40):
        return None
    return LineOrigin(fields["filename"], int(fields["author-time"]))


def _ask(tree: str, *arguments: str) -> str:
    if not os.path.isdir(tree):
        return ""
    try:
        return run_git(tree, *_OFFLINE, *arguments)
    except GitFailed:
        log_ignored()
        return ""


def _commits(listing: str) -> list[GitCommit]:
    found = re.findall(r"^([0-9a-f]{40,}) (\d+) (\d+) (.*)", listing, re.MULTILINE)
    return [GitCommit(name, int(authored), int(made), subject) for name, authored, made, subject in found]

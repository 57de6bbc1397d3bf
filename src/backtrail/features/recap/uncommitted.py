"""Which of a working tree's uncommitted files are a session's doing."""

import os
from pathlib import Path

from backtrail.base.git.command import GitFailed, run_git
from backtrail.base.git.status import GitStatus
from backtrail.base.log import ignoring
from backtrail.features.recap.evidence import Evidence
from backtrail.store import turns

# A commit's hooks may touch its files.
_SLACK_SECONDS = 60
_MOST_FILES = 200


def uncommitted_edits(evidence: Evidence, status: GitStatus) -> list[str]:
    """Relative to the tree. A file that was committed after its edit, and changed again, is not."""
    tree, store = evidence.row.worktree, evidence.workspace.store
    if not status.dirty or not tree or evidence.row.host:
        return []
    edits = [edit for row in evidence.family for edit in turns.edits(store, row.pk) if not edit.inherited]
    edited_at = {os.path.realpath(e.path): e.at or 0 for e in sorted(edits, key=lambda edit: edit.at or 0)}
    own = {path: edited_at[full] for path in status.dirty if (full := str(Path(tree, path))) in edited_at}
    if not own:
        return []
    in_git, by_session = _committed_at(tree, own), _last_commit(evidence)

    def is_anothers(path: str) -> bool:
        commits = [at for at in (in_git.get(path, 0), by_session) if at >= int(own[path]) > 0]
        return bool(commits) and _changed_at(Path(tree, path)) > min(commits) + _SLACK_SECONDS

    return [path for path in own if not is_anothers(path)]


def _committed_at(tree: str, edited_at: dict[str, float]) -> dict[str, float]:
    """When git last recorded each file, if that was since the first edit."""
    latest: dict[str, float] = {}
    log = ("--literal-pathspecs", "log", "--no-show-signature", "--format=%x01%ct", "--name-only", "-z")
    with ignoring(GitFailed):
        since = f"--max-age={int(min(edited_at.values()))}"
        for commit in run_git(tree, *log, since, "--", *list(edited_at)[:_MOST_FILES]).split("\x01")[1:]:
            at, *paths = commit.split("\0")
            for path in paths:
                latest.setdefault(path.removeprefix("\n"), float(at))
    return latest


def _last_commit(evidence: Evidence) -> float:
    return max((commit.at.timestamp() for commit in evidence.commits if commit.at), default=0)


def _changed_at(path: Path) -> float:
    """A deleted file has no time of its own, and its folder has."""
    return next(each.lstat().st_mtime for each in (path, *path.parents) if os.path.lexists(each))

"""Which session made a commit, or wrote the lines in it."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from backtrail.base.git.history import GitCommit, added_lines, find_commit
from backtrail.base.git.layout import find_checkout
from backtrail.base.paths import project_name
from backtrail.core.sessions.commits import SLACK_SECONDS, commits_of
from backtrail.core.workspace import Workspace
from backtrail.features.changes.patches import is_at, net_added, plain, substance
from backtrail.model import Commit, Edit
from backtrail.store import work
from backtrail.store.sessions import SessionRow

# How long a call may wait for approval before it commits.
_LONGEST_WAIT_SECONDS = 3600
# A session wrote part of a commit if it wrote this share of its letters and digits, or this many.
_TELLING_SHARE, _TELLING_AMOUNT = 0.25, 400
_LEAST_AMOUNT = 12


class CommitAuthors(NamedTuple):
    """The calls that made a commit or, failing those, the edits that wrote its lines: the most first."""

    commits: list[Commit]
    edits: list[Edit]


def commit_authors(workspace: Workspace, prefix: str, rows: Sequence[SessionRow]) -> CommitAuthors:
    printed = {session for session, _ in work.commits_named(workspace.store, prefix)}
    recorded = work.load_commits(workspace.store, printed & {row.pk for row in rows})
    if made := _named(recorded, prefix):
        return CommitAuthors(made, [])
    located = _locate(workspace, prefix, rows)
    if located is None:
        return CommitAuthors(_named(commits_of(workspace, rows, ask_git=False), prefix), [])
    repository, commit = located
    near = [
        row
        for row in rows
        if row.project == project_name(repository)
        and (row.created_at or 0) <= commit.committed_at + SLACK_SECONDS
    ]
    active = [row for row in near if (row.updated_at or 0) >= commit.authored_at - _LONGEST_WAIT_SECONDS]
    known = commits_of(workspace, active)
    made = _named(known, commit.hash) or _before_rebase(workspace, known, commit)
    return CommitAuthors(made, [] if made else _writers(workspace, repository, commit, near))


def _named(commits: list[Commit], prefix: str) -> list[Commit]:
    return [commit for commit in commits if commit.hash.startswith(prefix) or prefix.startswith(commit.hash)]


def _locate(workspace: Workspace, prefix: str, rows: Sequence[SessionRow]) -> tuple[str, GitCommit] | None:
    """In this folder's repository, or else in any that a session worked in."""
    here = find_checkout(os.path.abspath("."), workspace.paths.home)
    repositories = [here and here.repository, *(row.repository for row in rows if not row.project_host)]
    for repository in dict.fromkeys(filter(None, repositories)):
        if commit := find_commit(repository, prefix):
            return repository, commit
    return None


def _before_rebase(workspace: Workspace, known: list[Commit], commit: GitCommit) -> list[Commit]:
    """A rebase or a cherry-pick keeps the subject, and the time at which the commit was first made."""
    same = [
        each
        for each in known
        if each.subject == workspace.clean(commit.subject).strip()
        and each.at
        and -SLACK_SECONDS <= commit.authored_at - each.at.timestamp() <= _LONGEST_WAIT_SECONDS
    ]
    return [structs.replace(each, hash=commit.hash, certain=False) for each in same[-1:]]


def _writers(workspace: Workspace, repository: str, commit: GitCommit, near: list[SessionRow]) -> list[Edit]:
    """For a squash, or a commit that the user made of an agent's work."""
    added = {
        path: set(map(plain, workspace.clean("\n".join(lines)).split("\n"))) - {""}
        for path, lines in added_lines(repository, commit.hash).items()
    }
    whole = sum(map(substance, added.values()))
    edits: dict[str, list[Edit]] = {}
    written: dict[str, int] = {}
    # The latest edit to add a line is the one that the commit took it from.
    for edit in reversed(work.load_edits(workspace.store, [row.pk for row in near])):
        if edit.at and edit.at.timestamp() > commit.committed_at + SLACK_SECONDS:
            continue
        for unclaimed in (lines for path, lines in added.items() if is_at(edit, path)):
            if lines := unclaimed & (+net_added(edit)).keys():
                unclaimed -= lines
                edits.setdefault(edit.session_id, []).append(edit)
                written[edit.session_id] = written.get(edit.session_id, 0) + substance(lines)
    enough = max(min(whole * _TELLING_SHARE, _TELLING_AMOUNT), min(whole, _LEAST_AMOUNT), 1)
    authors = sorted((each for each in written if written[each] >= enough), key=lambda each: -written[each])
    return [edit for author in authors for edit in edits[author]]

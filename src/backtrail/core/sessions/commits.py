"""The commits that sessions made: those that git announced, and those inferred from a silent call."""

import re
from collections.abc import Iterator, Sequence

from backtrail.base.clock import to_datetime
from backtrail.base.git.history import GitCommit, commits_since
from backtrail.base.regexes import regex
from backtrail.core.workspace import Workspace
from backtrail.model import Commit
from backtrail.store import turns, work
from backtrail.store.sessions import SessionRow
from backtrail.store.work import CommitCall

# Git keeps whole seconds, and an agent may log a call just after it began.
SLACK_SECONDS = 5
_GIT_COMMIT = regex(r"\bgit(?:\s+-[cC]\s+\S+|\s+--\S+)*\s+commit(?![\w-])")
_WRITES_MESSAGE = regex(r"""\s(?:-\w*m|--message)[\s=]*(?!["']?\$)["'\w]|<<""")
_LISTED_COMMIT = regex(r"^([0-9a-f]{7,64}) (?:\([^)\n]*\) )?(.+)", re.MULTILINE)


def commits_of(workspace: Workspace, rows: Sequence[SessionRow], *, ask_git: bool = True) -> list[Commit]:
    """Oldest first. Git is run only for a repository in which a call committed silently."""
    commits = work.load_commits(workspace.store, [row.pk for row in rows])
    known = {commit.hash[:7] for commit in commits}
    for commit in _inferred(workspace, rows, ask_git):
        if commit.hash[:7] not in known:
            known.add(commit.hash[:7])
            commits.append(commit)
    return sorted(commits, key=lambda commit: commit.at.timestamp() if commit.at else 0)


def _inferred(workspace: Workspace, rows: Sequence[SessionRow], ask_git: bool) -> Iterator[Commit]:
    by_pk = {row.pk: row for row in rows}
    histories: dict[str, list[GitCommit]] = {}
    # The oldest call comes first, so the history read for it serves the others.
    for call in work.silent_commit_calls(workspace.store, by_pk):
        if not _GIT_COMMIT.search(call.command):
            continue
        row, found = by_pk[call.session], []
        if ask_git and row.repository and not row.project_host:
            if row.repository not in histories:
                histories[row.repository] = commits_since(row.repository, call.at - SLACK_SECONDS)
            found = _in_repository(workspace, call, histories[row.repository])
        for name, subject in found or _in_output(workspace, call):
            yield Commit(
                session_id=row.id,
                turn=call.turn,
                hash=name,
                subject=subject,
                certain=False,
                at=to_datetime(call.at),
            )


def _in_repository(workspace: Workspace, call: CommitCall, history: list[GitCommit]) -> list[tuple[str, str]]:
    """Commits made while the call ran, with its message. A call that has no message must leave no choice."""
    start, end = call.at - SLACK_SECONDS, max(call.until or 0, call.at) + SLACK_SECONDS
    made = [commit for commit in history if start <= commit.committed_at <= end]
    # Once the original has gone, its rebased copy still has the time at which it was written.
    made = made or [commit for commit in history if start <= commit.authored_at <= end]
    found = [(commit.hash, workspace.clean(commit.subject)) for commit in reversed(made)]
    named = [(name, subject) for name, subject in found if _has_message(call.command, subject)]
    return named or (found if len(found) == 1 and not _WRITES_MESSAGE.search(call.command) else [])


def _in_output(workspace: Workspace, call: CommitCall) -> list[tuple[str, str]]:
    """`git commit -q` is often followed by `git log --oneline`."""
    if "log" not in call.command:
        return []
    listed = _LISTED_COMMIT.findall(turns.output_of(workspace.store, call.session, call.turn))
    return [(name, subject) for name, subject in listed[:1] if _has_message(call.command, subject)]


def _has_message(command: str, subject: str) -> bool:
    """Compares words alone, since the shell's quoting changes the rest."""
    words, typed = (" ".join(re.findall(r"\w+", text)) for text in (subject, command))
    return bool(words) and f" {words} " in f" {typed.partition('commit')[2]} "

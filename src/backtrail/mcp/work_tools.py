"""The read-only tools over what sessions did. Docstrings are what the model reads."""

from collections.abc import Iterator

from backtrail.base.text.diffs import hunks_of
from backtrail.core.sessions.changes import NOT_RECORDED, Changes
from backtrail.core.sessions.filters import NO_FILTERS, Filters
from backtrail.features.changes.diff import diff
from backtrail.features.log.build import log
from backtrail.features.log.markdown import entries
from backtrail.features.search.blame import blame
from backtrail.features.sync.team import for_blame, for_session
from backtrail.mcp import history_text
from backtrail.mcp.replies import DEFAULT_BUDGET, Budget, Limit, Offset, Team, call_workspace, page_of

_NO_AUTHOR = {
    "path": "No session edited that path.",
    "line": "No session is known to have written that line.",
    "commit": "No session is known to have made that commit.",
}


def blame_file(
    path: str, limit: Limit = 10, team: Team = False, offset: Offset = 0, budget: Budget = DEFAULT_BUDGET
) -> str:
    """Why code is as it is: the sessions behind it, and what they had been asked to do. `path` is a file or
    folder (the latest edit first), or FILE:LINE or a commit hash (the author first)."""
    with call_workspace() as workspace:
        workspace = for_blame(workspace, path, NO_FILTERS) if team else workspace
        found = blame(workspace, path, limit=limit, offset=offset)
        sessions = [history_text.blamed(session) for session in found.sessions]
        return page_of(workspace, sessions, offset, found.total, budget, _NO_AUTHOR[found.of])


def session_diff(
    id: str,  # noqa: A002
    path: str | None = None,
    turn: Offset = 0,
    stat: bool = False,
    team: Team = False,
    offset: Offset = 0,
    budget: Budget = DEFAULT_BUDGET,
) -> str:
    """What a past session and its subagents changed: commits, pull requests and each edit's diff. Start with
    `stat`, which only counts lines by file, then give a `path`. `turn` is a call, or a prompt with all that
    it led to."""
    with call_workspace() as workspace:
        workspace = for_session(workspace, id) if team else workspace
        changes = diff(workspace, id, path, turn=turn or None)
        lines = list(_change_lines(changes, stat=stat))
        none = "No change was recorded." if changes.recorded else NOT_RECORDED
        return page_of(workspace, lines[offset:], offset, len(lines), budget, none, gap="\n")


def work_log(
    since: str | None = None,
    until: str | None = None,
    project: str | None = None,
    offset: Offset = 0,
    budget: Budget = DEFAULT_BUDGET,
) -> str:
    """What was asked, committed and left open, by day and project, the newest day first. `since` (default:
    the last week) and `until` are dates or ages such as yesterday or 2w. `project` is a name or a path."""
    with call_workspace() as workspace:
        found = log(workspace, Filters.parse(project=project, since=since or None, until=until or None))
        lines = []
        for day in found.days:
            for each in day.projects:
                ids = ", ".join(session.short_id for session in each.sessions)
                branch = f" on {each.branch}" if each.branch else ""
                lines.append(f"{day.date} {each.label}{branch} (sessions {ids})")
                lines += [f"- {kind}: {text}" for kind, text in entries(each)]
        none = "Nothing was done in that time."
        return page_of(workspace, lines[offset:], offset, len(lines), budget, none, gap="\n")


def _change_lines(changes: Changes, *, stat: bool) -> Iterator[str]:
    if changes.owner and (changes.edits or changes.commits):
        yield f"Shared by {changes.owner}"
    yield from map(history_text.commit, changes.commits)
    yield from (f"Pull request {request.url}" for request in changes.pull_requests)
    if stat:
        yield from (f"{file.path}: +{file.added} -{file.removed}" for file in changes.files)
        return
    for edit in changes.edits:
        yield history_text.edit(edit, changes.id)
        yield from hunks_of(edit.patch or "").split("\n")[:-1]


READING = (blame_file, session_diff, work_log)

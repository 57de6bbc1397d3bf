"""What a session and its subagents changed."""

from msgspec import Struct

from backtrail.base.paths import is_within, recorded_path
from backtrail.core.sessions.commits import commits_of
from backtrail.core.sessions.families import family_of
from backtrail.core.workspace import Workspace
from backtrail.model import Commit, Edit, PullRequest
from backtrail.store import work
from backtrail.store.sessions import SessionRow

NOT_KEPT = "The diff was not kept: the file holds secrets, the change is too large, or keep_diffs is off."
NOT_RECORDED = "Its changes were not recorded: its transcript had gone before backtrail kept them."


class FileStat(Struct):
    """The edits of one file, added up."""

    path: str
    edits: int = 0
    added: int = 0
    removed: int = 0


class Changes(Struct, kw_only=True):
    """Each list is oldest first. `recorded` is False if that is not known of the session.

    `id`, `cwd` and `owner` are the session's, and `files` adds up the edits.
    """

    id: str
    cwd: str | None
    owner: str | None
    recorded: bool
    edits: list[Edit]
    commits: list[Commit]
    pull_requests: list[PullRequest]
    files: list[FileStat]


def session_changes(workspace: Workspace, row: SessionRow, *, with_patch: bool = True) -> Changes:
    """Rewound edits are among them, marked: the file may have kept them. A fork's copies are not."""
    family = family_of(workspace, row)
    members = [member.pk for member in family]
    edits = work.load_edits(workspace.store, members, with_patch=with_patch)
    opened = {each.url: each for each in reversed(work.load_pull_requests(workspace.store, members))}
    return Changes(
        id=row.id,
        cwd=row.cwd,
        owner=row.shared_by,
        recorded=bool(row.has_work),
        edits=edits,
        commits=commits_of(workspace, family),
        pull_requests=list(reversed(opened.values())),
        files=file_stats(edits),
    )


def file_stats(edits: list[Edit]) -> list[FileStat]:
    files: dict[str, FileStat] = {}
    for edit in edits:
        stat = files.setdefault(edit.path, FileStat(edit.path))
        stat.edits += 1
        stat.added += edit.added
        stat.removed += edit.removed
    return list(files.values())


def relative_path(path: str, folder: str | None) -> str:
    """As a path is shown: from the folder, if it is inside."""
    if folder and path != folder and is_within(path, folder):
        return str(recorded_path(path).relative_to(recorded_path(folder)))
    return path

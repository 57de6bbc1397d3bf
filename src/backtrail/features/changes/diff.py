"""One session's changes, narrowed to a path or a turn."""

from collections.abc import Callable

from backtrail.base.paths import expand, is_within
from backtrail.base.scrub import repair
from backtrail.core.sessions.changes import Changes, file_stats, session_changes
from backtrail.core.sessions.lookup import find_session
from backtrail.core.workspace import Workspace
from backtrail.errors import NotFound
from backtrail.model import Commit, Edit, PullRequest
from backtrail.store.sessions import SessionRow
from backtrail.store.turns import load_turns


def diff(
    workspace: Workspace,
    session_id: str,
    path: str | None = None,
    *,
    turn: int | None = None,
    with_patch: bool = True,
) -> Changes:
    """`path` is a file or folder, or any whole part of an edited path.

    `turn` is one call, or a prompt with all that was done before the next. The paths of another machine's
    session are those of the clone on this one, if there is one.
    """
    workspace.ensure_fresh()
    row = find_session(workspace, session_id)
    changes = session_changes(workspace, row, with_patch=with_patch)
    changes.cwd = changes.cwd and row.local_path(changes.cwd)
    for edit in changes.edits:
        edit.path = row.local_path(edit.path)
        edit.moved_from = edit.moved_from and row.local_path(edit.moved_from)
    if path:
        changes.edits = _of_path(workspace, changes.edits, repair(path))
    if turn is not None:
        belongs = _belongs_to(workspace, row, turn)
        changes.edits = list(filter(belongs, changes.edits))
        changes.commits = list(filter(belongs, changes.commits))
        changes.pull_requests = list(filter(belongs, changes.pull_requests))
    changes.files = file_stats(changes.edits)
    return changes


def _of_path(workspace: Workspace, edits: list[Edit], typed: str) -> list[Edit]:
    def edits_where(matches: Callable[[str], bool]) -> list[Edit]:
        return [edit for edit in edits if any(map(matches, filter(None, (edit.path, edit.moved_from))))]

    place = str(expand(typed, workspace.paths.home))
    part = "/" + typed.replace("\\", "/").removeprefix("./").strip("/") + "/"
    return edits_where(lambda path: is_within(path, place)) or edits_where(
        lambda path: part in "/" + path.replace("\\", "/") + "/"
    )


def _belongs_to(
    workspace: Workspace, row: SessionRow, number: int
) -> Callable[[Edit | Commit | PullRequest], bool]:
    turns = load_turns(workspace.store, row.pk, superseded=True)
    numbers = [turn.number for turn in turns]
    if number not in numbers:
        raise NotFound(f"That session has no turn {number}. Its last is {max(numbers, default=0)}.")
    first, *later = turns[numbers.index(number) :]
    following = next((turn for turn in later if turn.role in ("user", "command")), None)
    own = {number}
    if is_prompt := first.role in ("user", "command") or first.tool == "task":
        own |= {turn.number for turn in (later[: later.index(following)] if following else later)}
    has_subagents = is_prompt or first.kind == "subagent"

    def belongs(change: Edit | Commit | PullRequest) -> bool:
        if change.session_id == row.id:
            return change.turn in own
        # A subagent numbers its own turns, so only the time places its work.
        if not (has_subagents and change.at and first.at):
            return False
        return first.at <= change.at and not (following and following.at and following.at <= change.at)

    return belongs

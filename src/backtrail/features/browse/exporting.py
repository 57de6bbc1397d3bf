"""A session as one file, with its subagents and what they all changed."""

from typing import Literal, TypeVar

from backtrail.core.pages.export import Subagent, Work, to_html, to_markdown
from backtrail.core.sessions.changes import session_changes
from backtrail.core.sessions.describe import describe_fully
from backtrail.core.sessions.lookup import find_session
from backtrail.core.workspace import Workspace
from backtrail.features.browse.subagents import delegations
from backtrail.model import Commit, Edit, PullRequest, SessionDetail

Form = Literal["markdown", "html"]
Made = TypeVar("Made", Edit, Commit, PullRequest)


def export_session(
    workspace: Workspace,
    session: SessionDetail,
    form: Form,
    *,
    tools: bool = False,
    focus: int | None = None,
    superseded: bool = False,
) -> str:
    """`session` may hold only some of its turns. What the others did is then left out too."""
    store, row = workspace.store, find_session(workspace, session.full_id)
    numbers = {turn.number for turn in session.turns}
    started = [
        each for each in delegations(store, row) if each.turn in numbers or (not each.turn and not focus)
    ]
    subagents = [
        Subagent(describe_fully(workspace, each.row, {}, superseded=superseded, with_output=tools), each.turn)
        for each in started
    ]
    exported = {
        (each.id, turn.number)
        for each in (session, *(each.session for each in subagents))
        for turn in each.turns
    }

    def of_exported_turns(made: list[Made]) -> list[Made]:
        return [each for each in made if (each.session_id, each.turn) in exported]

    changes = session_changes(workspace, row)
    work = Work(
        subagents=subagents,
        edits=of_exported_turns(changes.edits),
        commits=of_exported_turns(changes.commits),
        pull_requests=of_exported_turns(changes.pull_requests),
    )
    return (to_html if form == "html" else to_markdown)(session, work, tools=tools, focus=focus)

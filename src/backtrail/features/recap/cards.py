"""One card from the sessions of one project."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from backtrail.base.git.status import GitStatus
from backtrail.base.scrub import Cleaner
from backtrail.features.recap import story
from backtrail.features.recap.evidence import Evidence
from backtrail.features.recap.shapes import Card, Finding, GitState, Group, Standing
from backtrail.model import PlanStep, Todo

SESSIONS_ON_A_CARD = 4

_STANDINGS: tuple[Standing, ...] = get_args(Standing)
_FILES_LISTED = 20
_TODO_ORDER = ("in_progress", "open", "done", "cancelled")


def standing_of(member: Evidence) -> Standing:
    live = member.session.live
    if live and live.state != "stale":
        return "waiting" if live.state == "waiting" else "running"
    return "todos" if member.open_todos else "stopped" if member.session.stopped_mid_task else "recent"


class Project:
    """The sessions that share a card, newest first."""

    def __init__(self, members: Sequence[Evidence]) -> None:
        self.members = members
        self.todos = _merged_todos(members)
        standings = {standing_of(member) for member in members}
        # A newer session may have finished what an older one left open.
        if not any(todo.is_open for todo in self.todos):
            standings.discard("todos")
        if any(member.session.stopped_mid_task for member in members):
            standings.add("stopped")
        self.standing: Standing = min(standings or {"recent"}, key=_STANDINGS.index)
        lead = min(members, key=_urgency)
        others = sorted((m for m in members if m is not lead), key=lambda m: _STANDINGS.index(standing_of(m)))
        self.ordered = [lead, *others]

    @property
    def order(self) -> tuple[int, int, float]:
        return (
            _STANDINGS.index(self.standing),
            _urgency(self.ordered[0]),
            -(self.members[0].row.updated_at or 0),
        )

    @property
    def trees(self) -> list[str]:
        return list(dict.fromkeys(m.row.worktree for m in self.ordered if m.row.worktree and not m.row.host))

    def card(self, group: Group, statuses: Mapping[str, GitStatus], clean: Cleaner) -> Card:
        lead = self.ordered[0]
        worktrees = [self._git_state(tree, statuses[tree], clean) for tree in self.trees]
        own = {todo.text for todo in lead.items.todos}
        todos = sorted(
            self.todos,
            key=lambda todo: (not todo.is_open, todo.text not in own, _TODO_ORDER.index(todo.status)),
        )
        steps, findings, lines = self._plan_steps(), list(self._findings(statuses, clean)), story.tell(lead)
        return Card(
            name=lead.session.title if group == "session" else lead.row.project or "No project",
            path=lead.row.project_path,
            host=lead.row.host,
            standing=self.standing,
            updated_at=self.members[0].session.updated_at,
            git=worktrees[0] if worktrees else None,
            worktrees=worktrees,
            summary=story.as_summary(lines),
            story=lines,
            next_step=story.next_step(self.ordered, todos, steps, findings),
            evidence=findings,
            todos=todos,
            plan_steps=steps,
            sessions=[member.session for member in self.ordered[:SESSIONS_ON_A_CARD]],
            more_sessions=max(0, len(self.members) - SESSIONS_ON_A_CARD),
        )

    def _git_state(self, tree: str, status: GitStatus, clean: Cleaner) -> GitState:
        recorded = next((m.row.branch for m in self.members if m.row.worktree == tree), None)
        return GitState(
            path=tree,
            branch=clean.path(status.branch) if status.branch else recorded,
            uncommitted=len(status.dirty),
            uncommitted_files=[clean.path(path) for path in status.dirty[:_FILES_LISTED]],
            unpushed=status.unpushed,
            behind=status.behind,
            problem=clean.optional(status.problem),
        )

    def _plan_steps(self) -> list[PlanStep]:
        steps: dict[str, PlanStep] = {}
        for member in self.members:
            for step in member.plan_steps:
                steps.setdefault(step.text, step)
        return list(steps.values())

    def _findings(self, statuses: Mapping[str, GitStatus], clean: Cleaner) -> Iterator[Finding]:
        for tree in dict.fromkeys(member.row.worktree or member.row.cwd or "" for member in self.ordered):
            here = [
                member for member in self.members if (member.row.worktree or member.row.cwd or "") == tree
            ]
            runs = [(member, member.last_test) for member in here if member.last_test]
            if runs:
                member, run = max(
                    runs, key=lambda pair: pair[1].turn.at.timestamp() if pair[1].turn.at else 0
                )
                if run.failed:
                    yield Finding(
                        "tests_failed",
                        f"The last test command failed: {story.code(run.command)}",
                        member.row.id,
                    )
            told: set[str] = set()
            for member in here if tree in statuses else ():
                if files := [path for path in member.uncommitted_edits(statuses[tree]) if path not in told]:
                    told.update(files)
                    whose = (
                        "This session’s edits"
                        if member is self.ordered[0]
                        else f"Edits from “{member.session.title}”"
                    )
                    named = story.name_files([clean.path(path) for path in files])
                    yield Finding(
                        "uncommitted_edits", f"{whose} are still uncommitted: {named}", member.row.id
                    )


def _urgency(member: Evidence) -> int:
    live = member.session.live
    return {"waiting": 0, "working": 1}.get(live.state, 2) if live else 2


def _merged_todos(members: Sequence[Evidence]) -> list[Todo]:
    """Where sessions list the same item, the newest one knows its status."""
    merged: dict[str, Todo] = {}
    for member in members:
        for todo in member.items.todos:
            merged.setdefault(" ".join(todo.text.casefold().split()).rstrip("."), todo)
    return list(merged.values())

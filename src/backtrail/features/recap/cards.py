"""One card from the sessions of one project."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import get_args

from backtrail.base.git.status import GitStatus
from backtrail.base.scrub import Cleaner
from backtrail.base.text.prose import count
from backtrail.base.text.replies import left_open
from backtrail.features.recap import story
from backtrail.features.recap.evidence import Evidence, local_tree
from backtrail.features.recap.next_step import next_step
from backtrail.features.recap.shapes import Card, Finding, GitState, Group, OlderTodos, Standing
from backtrail.features.recap.uncommitted import uncommitted_edits
from backtrail.model import PlanStep, Todo

SESSIONS_ON_A_CARD = 4

_STANDINGS: tuple[Standing, ...] = get_args(Standing)
_FILES_LISTED = 20
_LEFT_OPEN_LENGTH = 200
_TODO_ORDER = ("in_progress", "open", "done", "cancelled")


def standing_of(member: Evidence) -> Standing:
    live = member.session.live
    if live and live.state != "stale":
        return "waiting" if live.state == "waiting" else "running"
    return "todos" if member.open_todos else "stopped" if member.is_stopped else "recent"


class Project:
    """The sessions that share a card, newest first. The story is `lead`'s, by default the most pressing."""

    def __init__(self, members: Sequence[Evidence], lead: Evidence | None = None) -> None:
        self.members = members
        self.lead = lead or min(members, key=_urgency)
        self.todos = _merged_todos(members)
        standings = {standing_of(member) for member in members}
        # A newer session may have finished what an older one left open.
        if not any(todo.is_open for todo in self.todos):
            standings.discard("todos")
        if any(member.is_stopped for member in members):
            standings.add("stopped")
        self.standing: Standing = min(standings or {"recent"}, key=_STANDINGS.index)
        others = [member for member in members if member is not self.lead]
        self.ordered = [self.lead, *sorted(others, key=lambda m: _STANDINGS.index(standing_of(m)))]

    @property
    def order(self) -> tuple[int, int, float]:
        return _STANDINGS.index(self.standing), _urgency(self.lead), -(self.members[0].row.updated_at or 0)

    @property
    def trees(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (local_tree(member.row) for member in self.ordered))))

    @cached_property
    def thread(self) -> list[Evidence]:
        """The lead's piece of work: with the session that planned it, and those that share its todo list."""
        lead = self.lead
        listed = {_todo_key(todo) for todo in lead.items.todos}
        return [
            member
            for member in self.ordered
            if member is lead
            or member.row.id in (lead.row.continued_from, lead.session.continued_in)
            or any(_todo_key(todo) in listed for todo in member.items.todos)
        ]

    @cached_property
    def current_todos(self) -> list[Todo]:
        """Those of the lead's piece of work: open ones first, and of those the lead's own."""
        own = {_todo_key(todo) for todo in self.lead.items.todos}
        shared = {_todo_key(todo) for member in self.thread for todo in member.items.todos}
        todos = [] if self.lead.has_left_its_todos else [t for t in self.todos if _todo_key(t) in shared]
        return sorted(
            todos, key=lambda t: (not t.is_open, _todo_key(t) not in own, _TODO_ORDER.index(t.status))
        )

    @cached_property
    def older_todos(self) -> list[OlderTodos]:
        left = [todo for todo in self.todos if todo.is_open and todo not in self.current_todos]
        found = []
        for member in self.members:
            if todos := [todo for todo in member.open_todos if todo in left]:
                left = [todo for todo in left if todo not in todos]
                found.append(
                    OlderTodos(member.row.id, member.session.title, member.session.updated_at, todos)
                )
        return found

    def card(self, group: Group, statuses: Mapping[str, GitStatus], clean: Cleaner) -> Card:
        lead, lines = self.lead, story.tell(self.lead)
        worktrees = [self._git_state(tree, statuses[tree], clean) for tree in self.trees]
        findings = list(self._findings(statuses, clean))
        ids = {member.row.id for member in self.thread}
        own = [finding for finding in findings if finding.session_id in ids]
        step = next_step(lead, self.current_todos, _plan_steps(self.thread), own)
        for member in self.members:
            member.session.stopped_mid_task = member.is_stopped
        # A pinned session is never folded away.
        listed = [m for place, m in enumerate(self.ordered) if place < SESSIONS_ON_A_CARD or m.session.pinned]
        return Card(
            name=lead.session.title if group == "session" else lead.row.project or "No project",
            path=lead.row.project_path,
            host=lead.row.project_host,
            standing=self.standing,
            updated_at=self.members[0].session.updated_at,
            git=worktrees[0] if local_tree(lead.row) else None,
            worktrees=worktrees,
            summary=story.as_summary(lines),
            story=lines,
            next_step=step or self._what_is_left(findings),
            has_open_work=step is not None,
            evidence=findings,
            todos=self.current_todos + [todo for todo in self.todos if todo not in self.current_todos],
            current_todos=self.current_todos,
            older_todos=self.older_todos,
            plan_steps=_plan_steps(self.members),
            commits=lead.commits,
            pull_requests=lead.pull_requests,
            sessions=[member.session for member in listed],
            more_sessions=len(self.members) - len(listed),
        )

    def _what_is_left(self, findings: Sequence[Finding]) -> str:
        reply = self.lead.last_reply
        if reply and self.lead.is_answered and (said := left_open(reply.text, _LEFT_OPEN_LENGTH)):
            return f"From its last reply: “{said}”"
        stopped = [member for member in self.members if member.is_stopped and member not in self.thread]
        left = [
            *([count(n, "older todo")] if (n := sum(len(each.todos) for each in self.older_todos)) else []),
            *([count(len(stopped), "stopped session")] if stopped else []),
            *(["failing tests"] if any(finding.kind == "tests_failed" for finding in findings) else []),
        ]
        if not left:
            return "No open work is on record."
        return f"The latest work has nothing open on record. Left from earlier: {', '.join(left)}."

    def _git_state(self, tree: str, status: GitStatus, clean: Cleaner) -> GitState:
        recorded = next(
            (m.row.branch for m in self.members if m.row.worktree == tree and not m.row.host), None
        )
        return GitState(
            path=tree,
            branch=clean.path(status.branch) if status.branch else recorded,
            uncommitted=len(status.dirty),
            uncommitted_files=[clean.path(path) for path in status.dirty[:_FILES_LISTED]],
            unpushed=status.unpushed,
            behind=status.behind,
            problem=clean.optional(status.problem),
        )

    def _findings(self, statuses: Mapping[str, GitStatus], clean: Cleaner) -> Iterator[Finding]:
        for tree in dict.fromkeys(member.row.worktree or member.row.cwd or "" for member in self.ordered):
            here = [
                member for member in self.members if (member.row.worktree or member.row.cwd or "") == tree
            ]
            for member in here:
                if run := member.failing_test:
                    yield Finding(
                        "tests_failed", f"The last test command failed: {story.code(run.text)}", member.row.id
                    )
            told: set[str] = set()
            for member in here if tree in statuses else ():
                if files := [path for path in uncommitted_edits(member, statuses[tree]) if path not in told]:
                    told.update(files)
                    whose = (
                        "This session’s edits"
                        if member is self.lead
                        else f"Edits from “{member.session.title}”"
                    )
                    named = story.name_files([clean.path(path) for path in files])
                    yield Finding(
                        "uncommitted_edits", f"{whose} are still uncommitted: {named}", member.row.id
                    )


def _urgency(member: Evidence) -> int:
    """A running session that needs the user leads, however old."""
    live = member.session.live
    if live is None:
        return 3
    if live.state == "waiting":
        return 0
    if live.state == "working":
        return 2
    return 1 if live.state == "idle" and (member.question or member.ending == "limit") else 3


def _plan_steps(members: Sequence[Evidence]) -> list[PlanStep]:
    steps: dict[str, PlanStep] = {}
    for member in members:
        for step in member.plan_steps:
            steps.setdefault(step.text, step)
    return list(steps.values())


def _merged_todos(members: Sequence[Evidence]) -> list[Todo]:
    """Where sessions list the same item, the newest one knows its status."""
    merged: dict[str, Todo] = {}
    for member in members:
        for todo in member.items.todos:
            merged.setdefault(_todo_key(todo), todo)
    return list(merged.values())


def _todo_key(todo: Todo) -> str:
    return " ".join(todo.text.casefold().split()).rstrip(".")

"""What a session's turns show: its goal, its last words, its last test run and its edits."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from backtrail.base.git.status import GitStatus
from backtrail.base.text.prose import is_substantive
from backtrail.base.text.replies import closing_question
from backtrail.base.text.runners import is_test_command
from backtrail.core.sessions.plan_steps import check_plan
from backtrail.core.workspace import Workspace
from backtrail.model import PlanStep, Session, Todo, Turn
from backtrail.store import sessions, turns
from backtrail.store.sessions import SessionRow, WorkItems

# A pipe into `tail` hides the exit code, but not the runner's closing line.
_FAILURE_LINE = re.compile(
    r"\b[1-9]\d* (?:failed|failing|failures?)\b|^(?:FAILED|FAIL)\b|test result: FAILED", re.MULTILINE
)
_RECENT_COMMANDS = 400
_RECENT_PROMPTS = 20


class TestRun(NamedTuple):
    command: str
    failed: bool
    turn: Turn


class Evidence:
    """One session's facts, each read from the store when first asked for."""

    def __init__(self, workspace: Workspace, row: SessionRow, session: Session) -> None:
        self.row, self.session = row, session
        self._workspace, self._store = workspace, workspace.store

    @cached_property
    def items(self) -> WorkItems:
        return sessions.work_items(self._store, self.row.pk)

    @property
    def open_todos(self) -> list[Todo]:
        return [todo for todo in self.items.todos if todo.is_open]

    @cached_property
    def plan_steps(self) -> list[PlanStep]:
        return check_plan(self._workspace, self.row, self.items)

    @cached_property
    def prompts(self) -> list[Turn]:
        """The latest ones, newest first."""
        return turns.last_turns(self._store, self.row.pk, "user", limit=_RECENT_PROMPTS)

    @property
    def last_request(self) -> Turn | None:
        return next((prompt for prompt in self.prompts if is_substantive(prompt.text)), None)

    @cached_property
    def last_reply(self) -> Turn | None:
        return next(iter(turns.last_turns(self._store, self.row.pk, "assistant")), None)

    @cached_property
    def last_call(self) -> Turn | None:
        """The tool call at which an unfinished turn stands."""
        recent = turns.last_turns(self._store, self.row.pk, "tool")
        spoken = [turn.number for turn in (self.last_reply, *self.prompts[:1]) if turn]
        return recent[0] if recent and recent[0].kind and recent[0].number > max(spoken, default=0) else None

    @property
    def is_answered(self) -> bool:
        """Whether the last reply came after the last prompt."""
        return self.last_reply is not None and (
            not self.prompts or self.last_reply.number > self.prompts[0].number
        )

    @cached_property
    def question(self) -> str | None:
        """The question that the agent ended its turn on."""
        if self.last_reply and self.is_answered and self.row.ending == "finished":
            return closing_question(self.last_reply.text)
        return None

    @cached_property
    def last_test(self) -> TestRun | None:
        for turn in turns.last_turns(
            self._store, self.row.pk, "tool", kind="shell", limit=_RECENT_COMMANDS, own=True
        ):
            if turn.status and is_test_command(turn.text):
                hides_exit_code = re.search(r"[|;\n]", turn.text)
                ending = (
                    turns.output_of(self._store, self.row.pk, turn.number)[-600:] if hides_exit_code else ""
                )
                return TestRun(turn.text, turn.status == "failed" or bool(_FAILURE_LINE.search(ending)), turn)
        return None

    @cached_property
    def files_edited(self) -> list[str]:
        """Its subagents' edits too."""
        family = [self.row, *(sessions.children(self._store, self.row) if self.session.subagent_ids else [])]
        return list(dict.fromkeys(path for row in family for path in turns.files_edited(self._store, row.pk)))

    def uncommitted_edits(self, status: GitStatus) -> list[str]:
        """Which of the dirty files in the session's worktree it edited, relative to that tree."""
        if not status.dirty or not self.row.worktree:
            return []
        edited = {os.path.realpath(path) for path in self.files_edited}
        return [path for path in status.dirty if str(Path(self.row.worktree, path)) in edited]

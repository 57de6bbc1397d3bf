"""Checking a plan's steps against the files. Without evidence a step is unverified, never done."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from backtrail.base.paths import expand
from backtrail.core.workspace import Workspace
from backtrail.model import PlanStep, StepStatus
from backtrail.store import sessions, turns
from backtrail.store.sessions import SessionRow, WorkItems

if TYPE_CHECKING:
    from backtrail.base.text.plans import NamedFile

_SKIPPED_FOLDERS = ("node_modules", "venv", "target", "__pycache__")
_MOST_FILES = 20_000
_MOST_PLANS = 20
_MOST_PROMPTS = 50


def check_plan(workspace: Workspace, row: SessionRow, items: WorkItems) -> list[PlanStep]:
    if not items.plan:
        return []
    from backtrail.base.text.plans import parse_steps

    start = max(_plan_position(workspace, row, items), _undone_at(workspace, row))
    evidence = _Evidence(workspace, row, start)
    return [PlanStep(step.text, evidence.status(step.files)) for step in parse_steps(items.plan)]


def _plan_position(workspace: Workspace, row: SessionRow, items: WorkItems) -> int:
    """Where the current plan was put forward. What was edited before that was for another plan."""
    calls = turns.last_turns(workspace.store, row.pk, "tool", kind="plan", limit=_MOST_PLANS)
    if len(calls) < 2:
        return items.plan_position
    first = next(
        call for call in reversed(calls) if call is calls[0] or (call.text and call.text == calls[0].text)
    )
    return max(items.plan_position, turns.offset_of(workspace.store, row.pk, first.number) + 1)


def _undone_at(workspace: Workspace, row: SessionRow) -> int:
    from backtrail.base.text.prompts import reports_undoing

    prompts = turns.last_turns(workspace.store, row.pk, "user", limit=_MOST_PROMPTS)
    undoing = next((prompt for prompt in prompts if reports_undoing(prompt.text)), None)
    return turns.offset_of(workspace.store, row.pk, undoing.number) + 1 if undoing else 0


class _Evidence:
    def __init__(self, workspace: Workspace, row: SessionRow, plan_position: int) -> None:
        self._workspace, self._row, self._plan_position = workspace, row, plan_position
        # Files on another host, or in a folder that is gone, can be neither found nor missed.
        self._folders = (
            [Path(f) for f in (row.cwd, row.worktree) if f]
            if not row.host and row.cwd and os.path.isdir(row.cwd)
            else []
        )

    def status(self, files: "list[NamedFile]") -> StepStatus:
        verdicts = {
            self._verdict(file) if self._folders else self._verdict_from_edits(file) for file in files
        }
        return (
            "outstanding" if "outstanding" in verdicts else "done" if verdicts == {"done"} else "unverified"
        )

    def _verdict(self, file: "NamedFile") -> StepStatus:
        found = self._find(file.path)
        if file.need == "gone":
            return "done" if self._changed and not found else "unverified"
        if not found:
            return "outstanding" if len(self._listing) < _MOST_FILES else "unverified"
        if any(os.path.realpath(path) in self._changed for path in found):
            return "done"
        # A command may have made it, once work on the plan had begun.
        is_new = file.need == "exists" and self._changed and found[0].lstat().st_mtime >= self._planned_at
        return "done" if is_new else "unverified"

    def _verdict_from_edits(self, file: "NamedFile") -> StepStatus:
        tail = os.sep + os.path.normpath(file.path).lstrip(os.sep)
        is_edited = file.need != "gone" and any(path.endswith(tail) for path in self._changed)
        return "done" if is_edited else "unverified"

    def _find(self, name: str) -> list[Path]:
        """Plans often give only the tail of a path."""
        start = expand(name, self._workspace.paths.home) if name.startswith("~") else name
        if direct := [folder / start for folder in self._folders if os.path.exists(folder / start)]:
            return direct[:1]
        tail = os.sep + os.path.normpath(name).lstrip(os.sep)
        return [Path(path) for path in self._listing if path.endswith(tail)]

    @cached_property
    def _listing(self) -> list[str]:
        return [path for path, _ in zip(_walk(self._folders[-1]), range(_MOST_FILES), strict=False)]

    @cached_property
    def _planned_at(self) -> float:
        offset = max(0, self._plan_position - 1)
        before = turns.load_turns(self._workspace.store, self._row.pk, offset=offset, limit=1)
        return before[0].at.timestamp() if before and before[0].at else self._row.updated_at or 0

    @cached_property
    def _changed(self) -> set[str]:
        """Files edited since the plan appeared, by any session in the project."""
        store, row, since = self._workspace.store, self._row, self._planned_at
        paths = [edit.path for edit in turns.edits(store, row.pk) if edit.position >= self._plan_position]
        for other in sessions.every_session(store, since=since):
            # Another machine's edits are not in the files here, though the project is one.
            if other.pk != row.pk and (other.host, other.project_path) == (row.host, row.project_path):
                paths += [edit.path for edit in turns.edits(store, other.pk) if (edit.at or 0) >= since]
        return {os.path.realpath(path) for path in paths}


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS]
        yield from (os.path.join(folder, name) for name in files)

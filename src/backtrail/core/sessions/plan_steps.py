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


def check_plan(workspace: Workspace, row: SessionRow, items: WorkItems) -> list[PlanStep]:
    if not items.plan:
        return []
    from backtrail.base.text.plans import parse_steps

    evidence = _Evidence(workspace, row, items.plan_position)
    return [PlanStep(step.text, evidence.status(step.files)) for step in parse_steps(items.plan)]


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
        verdicts = {self._verdict(file) for file in files} if self._folders else set()
        return (
            "outstanding" if "outstanding" in verdicts else "done" if verdicts == {"done"} else "unverified"
        )

    def _verdict(self, file: "NamedFile") -> StepStatus:
        found = self._find(file.path)
        if file.need == "gone":
            return "unverified" if found else "done"
        if not found:
            return "outstanding" if len(self._listing) < _MOST_FILES else "unverified"
        is_changed = any(os.path.realpath(path) in self._changed for path in found)
        return "done" if file.need == "exists" or is_changed else "unverified"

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
    def _changed(self) -> set[str]:
        """Files edited since the plan appeared, by any session in the project."""
        store, row = self._workspace.store, self._row
        paths = [edit.path for edit in turns.edits(store, row.pk) if edit.position >= self._plan_position]
        before = turns.load_turns(store, row.pk, offset=max(0, self._plan_position - 1), limit=1)
        planned_at = before[0].at.timestamp() if before and before[0].at else row.updated_at or 0
        for other in sessions.every_session(store, since=planned_at):
            if other.pk != row.pk and not other.host and other.project_path == row.project_path:
                paths += [edit.path for edit in turns.edits(store, other.pk) if (edit.at or 0) >= planned_at]
        return {os.path.realpath(path) for path in paths}


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS]
        yield from (os.path.join(folder, name) for name in files)

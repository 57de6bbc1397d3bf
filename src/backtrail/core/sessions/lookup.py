"""From what the user typed to stored sessions."""

import os
from collections.abc import Sequence

from backtrail.base.paths import expand, is_within
from backtrail.base.scrub import repair
from backtrail.base.text.prose import clip
from backtrail.core.workspace import Workspace
from backtrail.errors import Ambiguous, InputError, NotFound
from backtrail.model import SessionKind
from backtrail.store.sessions import Filter, SessionRow, select_sessions, sessions_starting_with

_MOST_SHOWN = 5


def find_session(workspace: Workspace, typed: str, *, excluded: bool = False) -> SessionRow:
    """By the agent's id, a unique prefix of it, or `source:id`. `excluded` admits those under `exclude`."""
    typed = repair(typed).strip()
    if not typed:
        raise InputError("The session id is empty. `backtrail list` shows the ids.")
    source, _, rest = typed.partition(":")
    prefix = typed
    matches = sessions_starting_with(workspace.store, typed, None)
    if not matches and rest:
        prefix, matches = rest, sessions_starting_with(workspace.store, rest, source)
    if not excluded:
        matches = [row for row in matches if not is_excluded(workspace, row.cwd, row.repository)]
    match [row for row in matches if row.id == prefix] or matches:
        case [row]:
            return row
        case []:
            raise NotFound(
                f"No session id starts with {clip(typed, 80)!r}. `backtrail list --all` shows the ids."
            )
        case several:
            examples = ", ".join(f"{row.source}:{row.id}" for row in several[:_MOST_SHOWN])
            raise Ambiguous(f"{len(several)} session ids start with {typed!r}: {examples}. Type more of it.")


def visible_sessions(
    workspace: Workspace,
    *,
    sources: Sequence[str] = (),
    project: str | None = None,
    cwd: str | None = None,
    since: float | None = None,
    until: float | None = None,
    everything: bool = False,
) -> list[SessionRow]:
    """Sessions that the settings do not hide, newest first. `everything` adds archived and automated ones."""
    settings = workspace.settings
    for name in sources:
        workspace.sources.require(name)
    shown: dict[SessionKind, bool] = {
        "main": True,
        "scheduled": everything or settings.show_scheduled,
        "review": everything or settings.show_reviews,
        "subagent": settings.show_subagents,
    }
    wanted = Filter(
        sources=sources or settings.sources,
        kinds=[kind for kind, is_shown in shown.items() if is_shown],
        archived=everything or settings.show_archived,
        since=since,
        until=until,
    )
    rows = select_sessions(workspace.store, wanted)
    if workspace.excluded:
        rows = [row for row in rows if not is_excluded(workspace, row.cwd, row.repository)]
    if project:
        rows = in_project(workspace, rows, project)
    return in_folder(workspace, rows, cwd) if cwd else rows


def is_excluded(workspace: Workspace, *places: str | None) -> bool:
    folders = [form for folder in workspace.excluded for form in (str(folder), os.path.realpath(folder))]
    return any(is_within(place, folder) for place in places if place for folder in folders)


def in_project(workspace: Workspace, rows: Sequence[SessionRow], project: str) -> list[SessionRow]:
    """`project` is a name, in any case, or the path of a project or one of its worktrees."""
    name = project.casefold()
    places = {project, *_forms(workspace, project)} if _is_path(project) else set()
    paths = {row.project_path for row in rows if places & {row.repository, row.worktree, row.cwd}}
    return [row for row in rows if row.project_path in paths or (row.project or "").casefold() == name]


def in_folder(workspace: Workspace, rows: Sequence[SessionRow], folder: str) -> list[SessionRow]:
    """Sessions started in a folder or below it."""
    forms = _forms(workspace, folder)
    inside = {cwd for cwd in {row.cwd for row in rows} if cwd and any(is_within(cwd, form) for form in forms)}
    return [row for row in rows if row.cwd in inside]


def find_project(workspace: Workspace, project: str) -> list[SessionRow]:
    """Every stored session of exactly one project, hidden ones too."""
    rows = in_project(workspace, select_sessions(workspace.store, Filter(kinds=None)), project)
    paths = sorted({row.project_path or "" for row in rows})
    if not paths:
        raise NotFound(
            f"No project is called {clip(repair(project), 80)!r}. `backtrail list` shows the names."
        )
    if len(paths) > 1:
        raise Ambiguous(
            f"{len(paths)} projects are called {project!r}: {', '.join(paths[:_MOST_SHOWN])}. Give the path."
        )
    return rows


def _is_path(project: str) -> bool:
    return project in (".", "..", "~") or "/" in project or "\\" in project


def _forms(workspace: Workspace, folder: str) -> set[str]:
    path = expand(folder.replace("\0", ""), workspace.paths.home)
    return {str(path), os.path.realpath(path)}

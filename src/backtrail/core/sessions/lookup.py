"""From what the user typed to stored sessions."""

import os
from collections.abc import Sequence
from typing import Protocol, TypeVar

from backtrail.base.config import Settings
from backtrail.base.git.layout import find_checkout
from backtrail.base.log import ignoring
from backtrail.base.paths import expand, is_within
from backtrail.base.scrub import repair
from backtrail.base.text.prose import clip
from backtrail.core.remotes.sightings import other_machines
from backtrail.core.sessions.filters import NO_FILTERS, Filters, source_name
from backtrail.core.workspace import Workspace
from backtrail.errors import Ambiguous, InputError, NotFound
from backtrail.model import SessionKind
from backtrail.store.sessions import (
    Place,
    Selection,
    SessionRow,
    every_session,
    select_places,
    select_sessions,
    sessions_starting_with,
)

LAST = "last"

_MOST_SHOWN = 5


class HasId(Protocol):
    @property
    def source(self) -> str: ...

    @property
    def id(self) -> str: ...


Identified = TypeVar("Identified", bound=HasId)
Located = TypeVar("Located", SessionRow, Place)


def matching_id(candidates: Sequence[Identified], typed: str) -> list[Identified]:
    """Those whose id or `source:id` is what was typed, or else begins with it."""
    source, _, rest = typed.partition(":")
    prefix, matches = typed, [each for each in candidates if each.id.startswith(typed)]
    if not matches and rest:
        prefix = rest
        matches = [
            each for each in candidates if each.source == source_name(source) and each.id.startswith(rest)
        ]
    return [each for each in matches if each.id == prefix] or matches


def find_session(workspace: Workspace, typed: str, *, excluded: bool = False) -> SessionRow:
    """By the agent's id, a unique prefix of it, `source:id` or `last`.

    `excluded` admits those under `exclude`.
    """
    typed = repair(typed).strip()
    if not typed:
        raise InputError("The session id is empty. `backtrail list` shows the ids.")
    if typed == LAST:
        return _last_session(workspace)
    candidates = sessions_starting_with(workspace.store, typed, None)
    source, _, rest = typed.partition(":")
    if rest:
        candidates += sessions_starting_with(workspace.store, rest, source_name(source))
    if not excluded:
        candidates = [row for row in candidates if not is_excluded(workspace, row.cwd, row.repository)]
    match matching_id(candidates, typed):
        case [row]:
            return row
        case []:
            raise NotFound(_why_not_found(workspace, typed))
        case several:
            examples = ", ".join(f"{row.source}:{row.id}" for row in several[:_MOST_SHOWN])
            raise Ambiguous(f"{len(several)} session ids start with {typed!r}: {examples}. Type more of it.")


def _why_not_found(workspace: Workspace, typed: str) -> str:
    for machine in other_machines(workspace):
        seen: list[HasId] = [*machine.current.sessions, *machine.current.queue] if machine.current else []
        if matching_id(seen, typed):
            return f"That session is on {machine.name}, and is not here yet. `backtrail sync` fetches it."
    return f"No session id starts with {clip(typed, 80)!r}. `backtrail list --all` shows the ids."


def _last_session(workspace: Workspace) -> SessionRow:
    """The newest of the project that the current folder is in, or else of all."""
    rows = [row for row in visible_sessions(workspace) if row.kind != "subagent"]
    if not rows:
        raise NotFound(
            "There is no session yet for `last` to name. `backtrail sources` shows where it looked."
        )
    here: list[SessionRow] = []
    with ignoring(FileNotFoundError):  # the current folder may have been removed
        checkout = find_checkout(os.getcwd(), workspace.paths.home)
        here = in_project(workspace, rows, checkout.repository if checkout else os.getcwd())
    return (here or rows)[0]


def visible_sessions(workspace: Workspace, filters: Filters = NO_FILTERS) -> list[SessionRow]:
    """Sessions that pass the filters and that the settings do not hide, newest first."""
    return select_sessions(workspace.store, selection(workspace, filters))


def selection(workspace: Workspace, filters: Filters) -> Selection:
    """The filters and the settings, in the store's terms."""
    settings = workspace.settings
    for name in filters.sources:
        workspace.sources.require(name)
    # A pinned session was chosen, so it is shown whatever its kind.
    everything = filters.everything or filters.pinned
    wanted = Selection(
        sources=filters.sources or settings.sources,
        kinds=shown_kinds(settings, everything=everything),
        archived=everything or settings.show_archived,
        pinned=filters.pinned,
        since=filters.since,
        until=filters.until,
        branch=filters.branch,
    )
    if workspace.excluded or filters.project or filters.cwd:
        places = select_places(workspace.store, wanted)
        places = [place for place in places if not is_excluded(workspace, place.cwd, place.repository)]
        if filters.project:
            places = in_project(workspace, places, filters.project)
        wanted.places = in_folder(workspace, places, filters.cwd) if filters.cwd else places
    return wanted


def shown_kinds(settings: Settings, *, everything: bool = False) -> list[SessionKind]:
    shown: dict[SessionKind, bool] = {
        "main": True,
        "scheduled": everything or settings.show_scheduled,
        "review": everything or settings.show_reviews,
        "subagent": settings.show_subagents,
    }
    return [kind for kind, is_shown in shown.items() if is_shown]


def check_page(limit: int | None, offset: int) -> None:
    if offset < 0 or (limit or 0) < 0:
        raise InputError("limit and offset cannot be negative. Give 0 or more.")


def is_excluded(workspace: Workspace, *places: str | None) -> bool:
    return workspace.exclusions.covers(*places)


def in_project(workspace: Workspace, rows: Sequence[Located], project: str) -> list[Located]:
    """`project` is a name, in any case, or the path of a project or one of its worktrees."""
    name = project.casefold()
    places = {project, *_forms(workspace, project)} if _is_path(project) else set()
    paths = {row.project_path for row in rows if places & {row.repository, row.worktree, row.cwd}}
    return [row for row in rows if row.project_path in paths or (row.project or "").casefold() == name]


def in_folder(workspace: Workspace, rows: Sequence[Located], folder: str) -> list[Located]:
    """Sessions started in a folder or below it."""
    forms = _forms(workspace, folder)
    inside = {cwd for cwd in {row.cwd for row in rows} if cwd and any(is_within(cwd, form) for form in forms)}
    return [row for row in rows if row.cwd in inside]


def find_project(workspace: Workspace, project: str) -> list[SessionRow]:
    """Every stored session of exactly one project, hidden ones too."""
    rows = in_project(workspace, every_session(workspace.store), project)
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

"""Which project a note belongs to: the one in its `project` field, or else one that a tag names."""

import os
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from backtrail.base.git.layout import find_checkout
from backtrail.base.log import log_ignored
from backtrail.base.paths import expand, project_name
from backtrail.base.text.prose import clip, excerpt
from backtrail.core.notes.tags import KIND_TAGS, normalise_tag
from backtrail.core.sessions.lookup import is_excluded
from backtrail.core.workspace import Workspace
from backtrail.errors import StoreError
from backtrail.store import notes

_TITLE_LENGTH = 200
_EXCERPT_LENGTH = 240


class ProjectNote(Struct, kw_only=True):
    """A note in short, scrubbed and on one line a field."""

    path: str
    title: str
    tags: list[str]
    created_at: datetime
    excerpt: str


def project_notes(workspace: Workspace, project_path: str, limit: int | None = 5) -> list[ProjectNote]:
    """Newest first, as of the last `sync_notes`."""
    return [
        ProjectNote(
            path=row.path,
            title=clip(row.title, _TITLE_LENGTH),
            tags=row.tags,
            created_at=datetime.fromtimestamp(int(row.created_at), UTC),
            excerpt=excerpt(row.text, _EXCERPT_LENGTH),
        )
        for row in notes.notes_of_project(workspace.store, project_path, limit)
    ]


def project_here(workspace: Workspace, folder: str = ".") -> str | None:
    """The project of a note saved from this folder: its repository, or a folder that sessions work in."""
    home = workspace.paths.home
    try:
        real = os.path.realpath(folder)
        checkout = find_checkout(real, home)
        place = checkout.repository if checkout else real
        if Path(os.path.realpath(home)).is_relative_to(place) or is_excluded(workspace, real, place):
            return None
        if checkout or (workspace.paths.store.exists() and place in notes.project_paths(workspace.store)):
            return place if place.isprintable() else None
    except (OSError, StoreError):
        log_ignored()
    return None


def project_folder(project: str, home: Path) -> str:
    """A `project` field as a session's `project_path` would have it. A bare name stays a name."""
    if not project.startswith(("~", "/")):
        return project
    folder = str(expand(project, home))
    checkout = find_checkout(folder, home)
    return checkout.repository if checkout else folder


def link_by_name(workspace: Workspace) -> None:
    """Give notes the folder of the project that they name, if just one has that name."""
    unlinked = notes.notes_without_folder(workspace.store)
    if not unlinked:
        return
    by_name = defaultdict(list)
    for path in notes.project_paths(workspace.store):
        if path != str(workspace.paths.home):
            by_name[normalise_tag(project_name(path))].append(path)
    links = {}
    for pk, name, tags in unlinked:
        names = [normalise_tag(name)] if name else [tag for tag in tags if tag not in KIND_TAGS]
        if paths := [by_name[each][0] for each in names if len(by_name.get(each, ())) == 1]:
            links[pk] = paths[0]
    if links:
        notes.set_projects(workspace.store, links)

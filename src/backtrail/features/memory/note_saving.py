"""Saving a note for a user or an agent: tied to its project, and then ready to be found."""

import os
from collections.abc import Sequence

from backtrail.base.paths import expand
from backtrail.base.scrub import repair
from backtrail.core.notes.create import SavedNote, create_note
from backtrail.core.notes.projects import project_folder, project_here
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.search.vectors import embed_notes

# What is left over, of a long note or of many added by hand, is embedded by later calls.
EMBED_SECONDS = 10


def save_note(
    workspace: Workspace,
    content: str,
    *,
    title: str | None = None,
    tags: Sequence[object] = (),
    summary: str | None = None,
    project: str | None = None,
) -> SavedNote:
    """`project` is a folder. None means the current one, if that is a project, and "" means no project."""
    path = project_here(workspace) if project is None else _named_project(workspace, project)
    note = create_note(workspace, content, title=title, tags=tags, summary=summary, project_path=path)
    try:
        note.embedded = embed_notes(workspace, budget=EMBED_SECONDS)
    except Exception as error:  # the note is on disk, and to report a failure would get it saved twice
        workspace.warn(f"The note is saved, but not indexed yet: {error}")
    return note


def _named_project(workspace: Workspace, project: str) -> str | None:
    if not project.strip():
        return None
    folder = expand(project, workspace.paths.home)
    if not os.path.isdir(folder):
        raise InputError(f"The project {repair(project)!r} is not a folder. Give its path, or '' for none.")
    return project_folder(os.path.realpath(folder), workspace.paths.home)

"""What `doctor` says about the notes folder and the raw imports."""

import os
from collections.abc import Iterator
from pathlib import Path

from backtrail.base.text.prose import count
from backtrail.core.notes.folder import note_files, notes_root
from backtrail.core.notes.raw import conversations_folder, find_damage
from backtrail.core.notes.reading import load_note
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.model import Check

_MOST_NAMED = 5


def checks(workspace: Workspace) -> Iterator[Check]:
    try:
        root = notes_root(workspace.paths.home)
    except InputError as error:
        yield Check("notes", "fail", workspace.clean.path(str(error)), "Correct or remove ~/.notesrc.")
        return
    if not os.path.lexists(root):
        yield Check("notes", "ok", f"No notes yet. They will go in {root}.")
    elif not root.is_dir():
        yield Check("notes", "fail", f"{root} is not a folder.", "Move it, or name a folder in ~/.notesrc.")
    else:
        yield _check_notes(workspace, root)
        yield _check_imports(workspace, root)


def _check_notes(workspace: Workspace, root: Path) -> Check:
    problems: list[str] = []
    readable = sum(
        load_note(path, status.st_mtime, workspace.clean, problems.append) is not None
        for path, status in note_files(root, problems.append)
    )
    detail = f"{count(readable, 'note')} in {root}."
    if problems:
        named = workspace.clean.path(" ".join(problems[:_MOST_NAMED]))
        return Check("notes", "warn", f"{detail} {named}", "Until then, search leaves those out.")
    return Check("notes", "ok", detail)


def _check_imports(workspace: Workspace, root: Path) -> Check:
    folders = sorted(path for path in conversations_folder(root).glob("conv-*") if path.is_dir())
    damaged = [f"{folder.name}: {damage}" for folder in folders if (damage := find_damage(folder))]
    if not damaged:
        return Check("note imports", "ok", f"Verified the checksums of {count(len(folders), 'raw import')}.")
    named = workspace.clean.path("; ".join(damaged[:_MOST_NAMED]))
    return Check(
        "note imports",
        "fail",
        f"Damage in {len(damaged)} of {count(len(folders), 'raw import')}. {named}.",
        f"Restore them from a backup into {conversations_folder(root)}, or import them again.",
    )

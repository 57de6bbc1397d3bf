"""Keeping the store's mirror of the notes in step with the files."""

import os
import time
from itertools import islice
from zlib import crc32

from backtrail.core.notes.folder import note_files, notes_root
from backtrail.core.notes.projects import link_by_name, project_folder
from backtrail.core.notes.reading import load_note
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.store import notes
from backtrail.store.notes import NoteRow

# Raise it when the same file would now give another row.
_VERSION = 2
_NOTES_AT_ONCE = 25


def sync_notes(workspace: Workspace, *, deadline: float | None = None) -> int:
    """Return how many rows changed. An unchanged note costs one `stat`, and nothing is created.

    No more notes are read once `time.monotonic()` has passed `deadline`.
    """
    try:
        root = notes_root(workspace.paths.home)
    except InputError as error:
        workspace.warn(f"Notes are not up to date. {error}")
        return 0
    store = workspace.store
    # Taken first, so that a note which another process stores meanwhile is not thought deleted.
    known = notes.fingerprints(store)
    version = f"{_VERSION}.{workspace.clean.version}"
    found = {
        _fingerprint(path, status, version): (status.st_mtime, path)
        for path, status in note_files(root, workspace.warn)
    }
    if gone := known - found.keys():
        notes.remove_notes(store, gone)
    changed = len(gone)
    unread = iter(sorted(found.keys() - known, key=found.__getitem__, reverse=True))
    while batch := list(islice(unread, _NOTES_AT_ONCE)):
        rows = [(key, row) for key in batch if (row := _read_row(workspace, *found[key]))]
        if rows:
            notes.add_notes(store, rows)
        changed += len(rows)
        if deadline is not None and time.monotonic() > deadline:
            break
    if found:
        link_by_name(workspace)
    return changed


def _fingerprint(path: str, status: os.stat_result, version: str) -> str:
    # The path may need scrubbing, so only its checksum goes in.
    name = crc32(os.fsencode(path))
    return f"{name}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{version}"


def _read_row(workspace: Workspace, modified: float, path: str) -> NoteRow | None:
    note = load_note(path, modified, workspace.clean, workspace.warn)
    if note is None:
        return None
    project = project_folder(note.project, workspace.paths.home) if note.project else None
    return NoteRow(0, note.path, note.title, note.tags, project, note.created_at, note.body, note.summary)

"""Candidates for a conversation's folder, when only a slug or a hash of it was recorded."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail.base.paths import recorded_path
from backtrail.sources.events import Event, ToolCall
from backtrail.sources.readers.editors.workspaces import stored_window
from backtrail.sources.readers.files import entries, read_side_json
from backtrail.sources.readers.values import mapping, text

_LONGEST_PATH = 4096


def trusted_folder(project: str) -> str:
    """The folder that `projects/<slug>` stands for, if the user was asked to trust it."""
    return text(mapping(read_side_json(os.path.join(project, ".workspace-trusted"))).get("workspacePath"))


def touched_folders(events: Iterable[Event]) -> set[str]:
    """The absolute paths that tools were given, and every folder above them."""
    targets = {
        path for e in events if isinstance(e, ToolCall) and e.kind != "shell" for path in e.paths or (e.text,)
    }
    paths = [recorded_path(target) for target in targets if len(target) < _LONGEST_PATH]
    return {str(folder) for path in paths if path.is_absolute() for folder in (path, *path.parents)}


def editor_folders(user_folders: Iterable[Path]) -> Iterator[str]:
    """The local folders that the editor has had open."""
    for user in user_folders:
        for storage in entries(user / "workspaceStorage", lambda _: None):
            if window := stored_window(storage.path):
                yield from (folder.path for folder in window.folders() if not folder.host)

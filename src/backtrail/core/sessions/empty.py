"""What to say when there is nothing to show."""

import os
from collections.abc import Sequence

from backtrail.base.paths import shorten_home
from backtrail.core.workspace import Workspace
from backtrail.sources.base import Source


def searched_folders(workspace: Workspace, sources: Sequence[str] = ()) -> list[str]:
    """One line for each source, and one more for each other root in which it has a folder."""
    lines = []
    for source in workspace.sources.enabled:
        if source.folders() and (not sources or source.name in sources):
            places, exists = searched_places(workspace, source)
            if exists or source.root.folder or not source.root.configured:
                lines.append(
                    workspace.clean.path(f"{source.label}: {places}{'' if exists else ' (not found)'}")
                )
    return lines


def searched_places(workspace: Workspace, source: Source) -> tuple[str, bool]:
    """The source's folders that exist or, with False, its usual one."""
    folders = source.folders()
    present = [folder for folder in folders if os.path.isdir(folder)]
    places = ", ".join(shorten_home(str(folder), workspace.paths.home) for folder in present or folders[:1])
    return (places or "no folder") + (f" on {source.root.host}" if source.root.host else ""), bool(present)

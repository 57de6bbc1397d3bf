"""Which folder a chat ran in. The chat itself has only a hash of the path."""

import os
from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from pathlib import Path

from backtrail.base.paths import recorded_path
from backtrail.sources.agents.gemini.journal import Journal
from backtrail.sources.base import Root
from backtrail.sources.readers.files import entries, read_side_json, read_side_text
from backtrail.sources.readers.values import mapping, mappings, nested, text

_PATH_FIELDS = (
    "args.file_path",
    "args.absolute_path",
    "args.path",
    "args.dir_path",
    "resultDisplay.filePath",
)
_MOST_FOLDERS_TRIED = 2000
# On macOS, merely listing these asks the user for permission.
_NOT_SEARCHED = (
    "Desktop",
    "Documents",
    "Downloads",
    "Library",
    "Movies",
    "Music",
    "Pictures",
    "node_modules",
)


def project_folder(project: str, journal: Journal, root: Root) -> str | None:
    if marked := (read_side_text(os.path.join(project, ".project_root")) or "").strip():
        return marked
    agent_folder, slug = Path(project).parents[1], Path(project).name
    registered = mapping(nested(read_side_json(agent_folder / "projects.json"), "projects"))
    if by_slug := next((path for path, name in registered.items() if name == slug), None):
        return by_slug
    wanted = text(journal.header.get("projectHash")) or slug
    known = [*registered, *mapping(read_side_json(agent_folder / "trustedFolders.json"))]
    for candidates in (known, _around_files_used(journal), () if root.host else _near_home(root.home)):
        for path in candidates:
            if sha256(path.encode("utf-8", "replace")).hexdigest() == wanted:
                return path
    return None


def _around_files_used(journal: Journal) -> Iterator[str]:
    calls = (call for message in journal.messages.values() for call in mappings(message.get("toolCalls")))
    for used in {text(nested(call, name)) for call in calls for name in _PATH_FIELDS}:
        if (path := recorded_path(used)).is_absolute():
            yield from map(str, (path, *path.parents))


def _near_home(home: Path) -> Iterator[str]:
    return islice(_folders_by_depth(str(home)), _MOST_FOLDERS_TRIED)


def _folders_by_depth(top: str) -> Iterator[str]:
    yield top
    level = [top]
    for _ in range(3):
        above, level = level, []
        for folder in above:
            for entry in entries(folder, lambda _: None):
                if not entry.name.startswith(".") and entry.is_dir(follow_symlinks=False):
                    yield entry.path
                    level += [] if entry.name in _NOT_SEARCHED else [entry.path]

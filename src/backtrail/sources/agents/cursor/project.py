"""Which folder a conversation is about. Each generation of Cursor recorded it somewhere else."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from backtrail.sources.agents.cursor.rows import Json
from backtrail.sources.agents.cursor.scan import Found
from backtrail.sources.base import Reading
from backtrail.sources.events import Event, Facts
from backtrail.sources.readers.cursor_common.projects import editor_folders, touched_folders, trusted_folder
from backtrail.sources.readers.editors.places import file_path, parse_uri
from backtrail.sources.readers.editors.workspaces import Window, edited_paths, stored_window
from backtrail.sources.readers.files import watch
from backtrail.sources.readers.values import mapping, mappings, moment, text


def project_facts(
    found: Found, composer: Json, events: Sequence[Event], user_folders: list[Path], reading: Reading
) -> Facts:
    window = _window(found, composer, reading)
    facts = window.facts(edited_paths(events)) if window else Facts()
    worktree, repositories = mapping(composer.get("gitWorktree")), mappings(composer.get("trackedGitRepos"))
    facts.cwd = file_path(worktree.get("worktreePath")) or facts.cwd
    if not facts.cwd and repositories:
        facts.cwd = file_path(repositories[0].get("repoPath"))
    if not facts.cwd and found.mirror:
        facts.cwd = _slug_folder(found.mirror.project, events, user_folders)
    facts.branch = (
        text(worktree.get("branchName"))
        or _last_branch(repositories, facts.cwd)
        or text(composer.get("createdOnBranch"))
    )
    return facts


def _window(found: Found, composer: Json, reading: Reading) -> Window | None:
    identifier = mapping(composer.get("workspaceIdentifier"))
    if uri := parse_uri(identifier.get("uri")):
        return Window(uri, is_multi_root=uri.path.endswith(".code-workspace"))
    if uri := parse_uri(identifier.get("configPath")):
        return Window(uri, is_multi_root=True)
    named = text(identifier.get("id")) or text(composer.get("workspaceId"))
    is_usable = found.user and re.fullmatch(r"[\w-]+", named)
    for storage in (
        os.path.join(found.user or "", "workspaceStorage", named) if is_usable else None,
        found.storage,
    ):
        if storage:
            watch(reading, os.path.join(storage, "workspace.json"))
            if window := stored_window(storage):
                return window
    return None


def _last_branch(repositories: list[Json], cwd: str | None) -> str:
    own = [repository for repository in repositories if file_path(repository.get("repoPath")) == cwd]
    branches = [
        branch for repository in (own or repositories)[:1] for branch in mappings(repository.get("branches"))
    ]
    last = max(branches, key=lambda branch: moment(branch.get("lastInteractionAt")) or 0, default={})
    return text(last.get("branchName"))


def _slug_folder(project: str, events: Sequence[Event], user_folders: list[Path]) -> str | None:
    """A slug cannot be decoded, but it can tell which known folder is meant, if only one fits."""
    slug = _slug(os.path.basename(project))

    def only_match(folders: Iterable[str]) -> str | None:
        matches = {folder for folder in folders if _slug(folder) == slug}
        return matches.pop() if slug and len(matches) == 1 else None

    return (
        trusted_folder(project)
        or only_match(touched_folders(events))
        or only_match(editor_folders(user_folders))
    )


def _slug(path: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")

"""Finding the repository of a worktree that was deleted before any of its sessions was read."""

import os
import re
from collections import defaultdict
from pathlib import PurePath

from backtrail.base.git.layout import Checkout, linked_worktrees, remotes_of
from backtrail.base.regexes import regex
from backtrail.store import places, sessions
from backtrail.store.database import Store

# Worktrees are kept inside the repository, beside it, or elsewhere under its name.
_INSIDE = regex(r"(?P<worktree>(?P<repository>.+?)/(?:\.claude/worktrees|\.worktrees)/[^/]+)")
_BY_NAME = (
    re.compile(r"(?P<worktree>.*/\.codex/worktrees/[^/]+/(?P<name>[^/]+))"),
    re.compile(
        r"(?P<worktree>.*/(?:\.claude-worktrees|worktrees|wt|conductor/workspaces)/(?P<name>[^/]+)/[^/]+)"
    ),
    re.compile(r"(?P<worktree>.*/(?P<name>[^/]+?)[._-]+worktrees/[^/]+)"),
)
_HOLDS_WORKTREES = regex(r"worktree|/wt/", re.IGNORECASE)


def link_lost_worktrees(store: Store) -> None:
    lost = [folder for folder in sessions.unlinked_folders(store) if not os.path.exists(folder)]
    if not lost:
        return
    projects = _Projects(places.local_places(store))
    for folder in lost:
        if checkout := projects.checkout_of(folder):
            sessions.link_folder(store, folder, checkout)


class _Projects:
    def __init__(self, known: list[places.LocalPlace]) -> None:
        self._recorded = {place.cwd: place.remote for place in known if place.remote}
        self._by_remote: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._by_worktree: dict[str, str] = {}
        for place in known:
            if not _is_worktree(project := place.repository or place.cwd):
                self._by_name[os.path.basename(project)].add(project)
                if place.remote:
                    self._by_remote[place.remote].add(project)
        for repository in {place.repository for place in known if place.repository}:
            self._by_worktree |= dict.fromkeys(linked_worktrees(repository), repository)
            for remote in remotes_of(repository):
                self._by_remote[remote].add(repository)

    def checkout_of(self, folder: str) -> Checkout | None:
        """None unless the evidence points to one project."""
        for worktree, repository in self._by_worktree.items():
            if f"{folder}/".startswith(f"{worktree}/"):
                return Checkout(repository, worktree)
        if inside := _INSIDE.match(folder):
            return Checkout(inside["repository"], inside["worktree"])
        managed = next((found for pattern in _BY_NAME if (found := pattern.match(folder))), None)
        named = self._by_name[managed["name"]] if managed else set()
        if remote := self._recorded.get(folder):
            candidates = self._by_remote[remote] or named - set().union(*self._by_remote.values())
        else:
            candidates = named
        # Another folder with the same remote may be a clone, so only a live one takes in what is gone.
        live = {project for project in candidates if os.path.isdir(project)}
        candidates = live or (candidates if _is_worktree(folder) else set())
        if len(candidates) > 1:
            candidates = _nearest(folder, candidates & named)
        if len(candidates) != 1:
            return None
        return Checkout(min(candidates), managed["worktree"] if managed else folder)


def _nearest(folder: str, projects: set[str]) -> set[str]:
    shared = {each: len(set(PurePath(folder).parents) & set(PurePath(each).parents)) for each in projects}
    return {each for each in projects if shared[each] == max(shared.values())}


def _is_worktree(folder: str) -> bool:
    is_named_so = _HOLDS_WORKTREES.search(folder) or any(pattern.match(folder) for pattern in _BY_NAME)
    return bool(is_named_so) and not os.path.isdir(os.path.join(folder, ".git"))

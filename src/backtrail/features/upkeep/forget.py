"""Forgetting sessions: their text leaves everything that backtrail keeps, and they are not read again."""

import os
from collections.abc import Callable, Collection

from msgspec import Struct

from backtrail.base.paths import expand, project_name
from backtrail.base.scrub import repair
from backtrail.base.text.prose import clip
from backtrail.core.ingest.archive import Archive
from backtrail.core.sessions.lookup import find_project, find_session, matching_id
from backtrail.core.workspace import Workspace
from backtrail.errors import Ambiguous, InputError, NotFound
from backtrail.features.upkeep.backup import remove_unfinished
from backtrail.features.upkeep.erase import no_refresh, purge_store
from backtrail.features.upkeep.remaining_copies import Holder, find_holders
from backtrail.store import marks, removal
from backtrail.store.removal import Family, Tombstone
from backtrail.store.sessions import SessionRow, every_session, session_by_id

# Syncs, and returns the names of the remotes that were reached.
TellRemotes = Callable[[Workspace], Collection[str]]


class ForgottenSession(Struct, kw_only=True):
    """`only_copy`: no transcript has all that is stored, so nothing can bring it back."""

    id: str
    source: str
    title: str
    pinned: bool
    only_copy: bool
    subagents: int


class Forgetting(Struct, kw_only=True):
    """`purged` is True once the text has left the store's files."""

    sessions: list[ForgottenSession]
    still_held_by: list[Holder]
    deleted: bool = False
    purged: bool = False


class Undone(Struct):
    """The full ids of the sessions that may be read again, and of those that were."""

    lifted: list[str]
    restored: list[str]


def forget(
    workspace: Workspace,
    session_id: str | None = None,
    *,
    project: str | None = None,
    confirm: Callable[[Forgetting], bool] = lambda _: True,
    tell_remotes: TellRemotes = lambda _: (),
) -> Forgetting:
    """Forget a session or a project, with their subagents, if `confirm` agrees to what would go."""
    _require_one(session_id, project)
    workspace.ensure_fresh()
    chosen = (
        find_project(workspace, project)
        if project is not None
        else [find_session(workspace, session_id or "", excluded=True)]
    )
    stored = every_session(workspace.store)
    families = _with_descendants(chosen, stored)
    archive = workspace.archive()
    result = Forgetting(
        sessions=[_describe(family, archive) for family in families],
        still_held_by=find_holders(workspace, [row for each in families for row in each.members], stored),
    )
    if not confirm(result):
        return result
    with no_refresh(workspace), workspace.store.transaction():
        # A subagent may have been stored while the user was deciding.
        for family in _with_descendants(chosen, every_session(workspace.store)):
            removal.delete_family(workspace.store, family, "forgotten")
        if project is not None:
            for host in {row.host for row in chosen}:
                target = ":".join(filter(None, (host, chosen[0].project_path)))
                marks.set_aside(workspace.store, "project", target, None)
    workspace.paths.clear_quotations()
    removed = remove_unfinished(workspace)
    result.still_held_by = [holder for holder in result.still_held_by if holder.place not in removed]
    result.deleted, result.purged = True, purge_store(workspace)
    told = {Holder("remote", name) for name in tell_remotes(workspace)}
    result.still_held_by = [holder for holder in result.still_held_by if holder not in told]
    return result


def undo_forget(workspace: Workspace, session_id: str | None = None, *, project: str | None = None) -> Undone:
    """Lift tombstones, pruned sessions' too, and read again what the agent still has."""
    _require_one(session_id, project)
    with no_refresh(workspace):
        stones = removal.tombstones(workspace.store)
        lifted = _of_project(workspace, stones, project) if project else _named(stones, session_id or "")
        removal.lift_tombstones(workspace.store, lifted)
    workspace.refresh()
    full_ids = {stone: f"{stone.source}:{stone.id}" for stone in lifted}
    restored = [full_ids[stone] for stone in lifted if session_by_id(workspace.store, stone.source, stone.id)]
    return Undone(list(full_ids.values()), restored)


def _require_one(session_id: str | None, project: str | None) -> None:
    if (session_id is None) == (project is None) or not (session_id or project or "").strip():
        raise InputError("Give either a session id or --project NAME. `backtrail list` shows both.")


def _with_descendants(chosen: list[SessionRow], stored: list[SessionRow]) -> list[Family]:
    going = {(row.source, row.id) for row in chosen}
    while more := {
        (row.source, row.id)
        for row in stored
        if row.kind != "main" and (row.source, row.parent_id) in going and (row.source, row.id) not in going
    }:
        going |= more
    return removal.families(row for row in stored if (row.source, row.id) in going)


def _describe(family: Family, archive: Archive) -> ForgottenSession:
    return ForgottenSession(
        id=family.head.id,
        source=family.head.source,
        title=family.head.title,
        pinned=any(row.pinned_at is not None for row in family.members),
        only_copy=archive.is_only_copy(family.members),
        subagents=len(family.members) - 1,
    )


def _named(stones: list[Tombstone], typed: str) -> list[Tombstone]:
    typed = repair(typed).strip()
    found = matching_id(stones, typed)
    if not found:
        raise NotFound(f"No forgotten or pruned session's id starts with {clip(typed, 80)!r}.")
    if len(found) > 1:
        raise Ambiguous(f"{len(found)} forgotten or pruned ids start with {typed!r}. Type more of it.")
    return found


def _of_project(workspace: Workspace, stones: list[Tombstone], project: str) -> list[Tombstone]:
    path = expand(project.replace("\0", ""), workspace.paths.home)
    known = {stone.project for stone in stones if stone.project}
    places = {place for place in known if project_name(place).casefold() == project.casefold()}
    places = places or known & {project, str(path), os.path.realpath(path)}
    if not places:
        raise NotFound(
            f"No forgotten or pruned session is of a project called {clip(repair(project), 80)!r}."
        )
    if len(places) > 1:
        raise Ambiguous(
            f"Several projects are called {project!r}: {', '.join(sorted(places))}. Give the path."
        )
    return [stone for stone in stones if stone.project in places]

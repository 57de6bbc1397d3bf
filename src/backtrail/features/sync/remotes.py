"""Adding and removing remotes, and syncing with them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

from msgspec import Struct, field

from backtrail.base.locks import exclusive
from backtrail.base.log import log_step
from backtrail.base.paths import expand, is_within
from backtrail.base.text.prose import clip
from backtrail.core.remotes import hub, sightings
from backtrail.core.remotes.listing import (
    Remote,
    RemoteError,
    check_name,
    check_url,
    load_remotes,
    save_remotes,
)
from backtrail.core.remotes.ssh import Link
from backtrail.core.sessions.lookup import is_excluded
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError, NotFound
from backtrail.features.sync.exchange import Exchange, Exchanged, Mode, Side
from backtrail.features.sync.hub_side import HubSide
from backtrail.features.sync.own_side import OwnSide
from backtrail.features.sync.ssh_side import SshSide
from backtrail.store import sync_state
from backtrail.store.bundles import Key
from backtrail.store.sessions import SessionRow, every_session, session_by_id

_MOST_PROBLEMS = 3


class Remotes(Struct):
    remotes: list[Remote]


class Outgoing(Struct):
    """A session that a dry run would send. One without a title goes only as a note that it is forgotten."""

    id: str
    source: str
    title: str | None
    project: str | None
    shared: bool


class Synced(Struct):
    """`sent` and `received` count sessions. Only a dry run fills `sessions`."""

    name: str
    sent: int = 0
    received: int = 0
    problem: str | None = None
    sessions: list[Outgoing] = field(default_factory=list)


class SyncReport(Struct):
    remotes: list[Synced]
    dry_run: bool


def list_remotes(workspace: Workspace) -> Remotes:
    return Remotes(load_remotes(workspace.paths))


def add_remote(workspace: Workspace, name: str, url: str, *, program: str | None = None) -> Remotes:
    """It takes in the remote's sessions, and sends none yet. One out of reach is added all the same."""
    check_name(name)
    check_url(url)
    remote = Remote(name=name, url=url, program=program)
    if program is not None and (remote.is_hub or not program.strip() or not program.isprintable()):
        raise InputError("--program is the path of backtrail on an SSH host, such as /opt/bin/backtrail.")
    if any(each.name == name and each.url != url for each in load_remotes(workspace.paths)):
        raise InputError(f"A remote is already called {name}. Remove it first, or choose another name.")
    try:
        _exchange(workspace, _own_side(workspace), remote, Exchanged(), "receive")
    except hub.NeedsAdministrator:
        raise
    except RemoteError as error:
        remote.problem = workspace.clean.path(str(error))
        workspace.warn(f"{name}: {remote.problem}")
    with _changing(workspace) as remotes:
        remotes[:] = [*(each for each in remotes if each.name != name), remote]
    return Remotes(remotes)


def remove_remote(workspace: Workspace, name: str) -> Remotes:
    """What was exchanged stays where it is, on both sides."""
    with _changing(workspace) as remotes:
        remotes.remove(_named(remotes, name))
    sightings.discard(workspace.paths, name)
    return Remotes(remotes)


def try_remote(workspace: Workspace, remote: Remote) -> None:
    """Raises `RemoteError` unless a sync could begin."""
    if remote.is_hub:
        with hub.connected(remote, workspace.env):
            return
    with Link(remote, workspace.env) as link:
        SshSide(link).hello(read=False)


def sync(workspace: Workspace, name: str | None = None, *, dry_run: bool = False) -> SyncReport:
    """With every remote, the one of this name, or an address that was never added."""
    remotes = load_remotes(workspace.paths)
    if name and "://" in name:
        check_url(name)
        remotes = [next((each for each in remotes if each.url == name), Remote(name=name, url=name))]
    elif name is not None:
        remotes = [_named(remotes, name)]
    if not remotes:
        return SyncReport([], dry_run)
    mode: Mode = "dry run" if dry_run else "both ways"
    own, done = _own_side(workspace), {remote.name: Exchanged() for remote in remotes}
    problems = {remote.name: _sync_one(workspace, own, remote, done[remote.name], mode) for remote in remotes}
    # What a later remote brought has yet to reach the earlier ones.
    for place, remote in enumerate(remotes[:-1]):
        is_behind = any(done[later.name].received for later in remotes[place + 1 :])
        if is_behind and not dry_run and not problems[remote.name]:
            problems[remote.name] = _sync_one(workspace, own, remote, done[remote.name], mode)
    results = []
    for remote in remotes:
        sent, received = done[remote.name].sent, done[remote.name].received
        listed = [_outgoing(workspace, remote, key) for key in sorted(sent)] if dry_run else []
        results.append(Synced(remote.name, len(sent), len(received), problems[remote.name], listed))
    return SyncReport(results, dry_run)


def sync_quietly(workspace: Workspace) -> None:
    """For `serve` and scheduled runs, where a problem is a warning."""
    for result in sync(workspace).remotes:
        if result.problem:
            workspace.warn(f"{result.name}: {result.problem}")


def _own_side(workspace: Workspace) -> OwnSide:
    workspace.refresh()
    return OwnSide(workspace)


def _sync_one(workspace: Workspace, own: OwnSide, remote: Remote, done: Exchanged, mode: Mode) -> str | None:
    """What went wrong, if anything did."""
    began, problem = datetime.now(UTC), None
    try:
        _exchange(workspace, own, remote, done, mode)
    except RemoteError as error:
        problem = workspace.clean.path(str(error))
    if mode == "both ways" and "://" not in remote.name:
        with _changing(workspace) as remotes:
            for each in remotes:
                if each.name == remote.name:
                    each.problem, each.synced_at = problem, each.synced_at if problem else began
    return problem


def _exchange(workspace: Workspace, own: OwnSide, remote: Remote, done: Exchanged, mode: Mode) -> None:
    """Raises `RemoteError`, also at the end if some sessions were left out."""
    progress = partial(workspace.progress or (lambda *_: None), f"Syncing with {remote.name}")
    connect = _through_hub if remote.is_hub else _over_ssh
    own.refused = []
    try:
        with connect(workspace, own, remote, mode) as other:
            Exchange(own, other, done, progress, mode).run()
    finally:
        own.finish()
    if refused := list(dict.fromkeys(own.refused)):
        raise RemoteError(" ".join(refused[:_MOST_PROBLEMS]))


@contextmanager
def _over_ssh(workspace: Workspace, own: OwnSide, remote: Remote, mode: Mode) -> Iterator[Side]:
    with Link(remote, workspace.env) as link:
        side = SshSide(link)
        if (machine := side.hello(read=True)) == own.machine.id:
            raise RemoteError(
                "it has this machine's own id. If its data folder is a copy of this one, delete the file "
                "machine-id there."
            )
        if "://" not in remote.name and mode != "dry run":
            sync_state.rename_machine(workspace.store, machine, remote.name)
        yield side
        own.refused += [f"it says: {clip(each, 300)}" for each in side.finish()]
        log_step(f"exchanged {link.traffic} bytes with {remote.name}")


@contextmanager
def _through_hub(workspace: Workspace, own: OwnSide, remote: Remote, mode: Mode) -> Iterator[Side]:
    with hub.connected(remote, workspace.env, set_up=True) as connection:
        side = HubSide(connection)
        yield side
        if mode == "both ways":
            rows = every_session(workspace.store) if workspace.settings.share else []
            side.share(own.machine.id, {(row.source, row.id) for row in rows if _is_shared(workspace, row)})
        own.refused += side.refused


def _is_shared(workspace: Workspace, row: SessionRow) -> bool:
    if row.host or is_excluded(workspace, row.cwd, row.repository):
        return False
    folders = [expand(folder, workspace.paths.home) for folder in workspace.settings.share]
    forms = [form for folder in folders for form in (str(folder), os.path.realpath(folder))]
    return any(is_within(place, form) for place in (row.cwd, row.repository) if place for form in forms)


def _outgoing(workspace: Workspace, remote: Remote, key: Key) -> Outgoing:
    if not (row := session_by_id(workspace.store, *key)):
        return Outgoing(key[1], key[0], None, None, shared=False)
    return Outgoing(row.id, row.source, row.title, row.project, remote.is_hub and _is_shared(workspace, row))


def _named(remotes: list[Remote], name: str) -> Remote:
    for remote in remotes:
        if remote.name == name:
            return remote
    raise NotFound(f"No remote is called {clip(name, 80)!r}. `backtrail remote list` shows the names.")


@contextmanager
def _changing(workspace: Workspace) -> Iterator[list[Remote]]:
    with exclusive(workspace.paths.store_lock("remotes"), None):
        remotes = load_remotes(workspace.paths)
        yield remotes
        save_remotes(workspace.paths, remotes)

"""One status for all machines: this one's, with what was last seen on the others."""

from msgspec import structs

from backtrail.base.clock import age, to_datetime
from backtrail.core.live.queue import in_order, is_blocked, was_carried_on_here
from backtrail.core.remotes.sightings import other_machines
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.lookup import is_excluded
from backtrail.core.sessions.shelf import Shelf
from backtrail.core.workspace import Workspace
from backtrail.model import Session, Status, UnknownMachine
from backtrail.store import checkpoints
from backtrail.store.sessions import session_by_id


def with_other_machines(workspace: Workspace, own: Status) -> Status:
    """It asks no one, and goes by what `core.remotes.looking` last saw."""
    if not (machines := other_machines(workspace)):
        return own
    merged = structs.replace(
        own, sessions=[*own.sessions], todos=[*own.todos], queue=[*own.queue], unknown=[]
    )
    for machine in machines:
        if status := machine.current:
            _add(workspace, merged, status, machine.name)
        else:
            merged.unknown.append(UnknownMachine(machine.name, to_datetime(machine.seen_at), machine.problem))
    merged.queue = in_order(merged.queue)
    merged.sessions.sort(key=lambda session: not is_blocked(session))
    return merged


def unknown_line(machine: UnknownMachine) -> str:
    seen = f", last seen {age(machine.seen_at)}" if machine.seen_at else ""
    return f"What runs on {machine.name} is unknown{seen}."


def _add(workspace: Workspace, merged: Status, status: Status, host: str) -> None:
    hidden = checkpoints.forgotten(workspace.store) | {(each.source, each.id) for each in merged.sessions}
    hidden |= {(each.source, each.id) for each in merged.queue}
    hidden |= {
        (each.source, each.id)
        for each in status.sessions
        if is_excluded(workspace, each.cwd, each.project_path)
    }
    sessions = [each for each in status.sessions if (each.source, each.id) not in hidden]
    merged.sessions += [_as_seen_here(workspace, session, host) for session in sessions]
    merged.todos += [todo for todo in status.todos if (todo.source, todo.session_id) not in hidden]
    shelf, blocked = Shelf(workspace), {each.full_id for each in sessions if is_blocked(each)}
    for need in status.queue:
        row = session_by_id(workspace.store, need.source, need.id)
        # A `done` counts at once, before a sync has taken it there.
        is_done = (
            row
            and need.full_id not in blocked
            and need.since
            and shelf.holds(
                structs.replace(row, updated_at=max(row.updated_at or 0, need.since.timestamp() - 1))
            )
        )
        is_private = row and is_excluded(workspace, row.cwd, row.repository)
        is_over = is_done or was_carried_on_here(workspace, need)
        if (need.source, need.id) not in hidden and not is_over and not is_private:
            merged.queue.append(structs.replace(need, host=host))


def _as_seen_here(workspace: Workspace, session: Session, host: str) -> Session:
    """Its commands are for that machine, so they are made anew from the stored session, if there is one."""
    row = session_by_id(workspace.store, session.source, session.id)
    stored = describe(workspace, [row], {})[0] if row and row.host else None
    return structs.replace(
        session,
        host=host,
        project_path=stored.project_path if stored else session.project_path,
        resumable=bool(stored and stored.resumable),
        resume_command=stored.resume_command if stored else None,
        open_command=None,
    )

"""Sessions with the subagents that worked for them."""

from typing import get_args

from msgspec import structs

from backtrail.core.sessions.filters import Filters
from backtrail.core.sessions.lookup import selection
from backtrail.core.workspace import Workspace
from backtrail.model import SessionKind
from backtrail.store.sessions import SessionRow, children, every_session, select_sessions


def family_of(workspace: Workspace, row: SessionRow) -> list[SessionRow]:
    """The session, then its subagents and theirs."""
    family = [row]
    for member in family:
        known = {each.pk for each in family}
        family += [child for child in reversed(children(workspace.store, member)) if child.pk not in known]
    return family


def select_families(workspace: Workspace, filters: Filters) -> dict[int, tuple[SessionRow, SessionRow]]:
    """Each session of any kind that passes the filters, by its pk, with the topmost that it worked for.

    The dates are left to the caller, since they apply to what was done and not to whole sessions.
    """
    wanted = selection(workspace, structs.replace(filters, since=None, until=None, everything=True))
    wanted.kinds = get_args(SessionKind)
    chosen = {row.pk for row in select_sessions(workspace.store, wanted)}
    rows = {(row.source, row.id): row for row in every_session(workspace.store)}
    families = {}
    for row in rows.values():
        line = [row]
        while (parent := rows.get((row.source, line[-1].parent_id or ""))) and parent not in line:
            line.append(parent)
        if line[-1].pk in chosen:
            families[row.pk] = row, line[-1]
    return families

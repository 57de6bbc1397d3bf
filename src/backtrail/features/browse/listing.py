"""Lists of sessions, what the filters can be set to, and whether a list has changed."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from backtrail.base.paths import shorten_home
from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.filters import EVERYTHING, NO_FILTERS, Filters
from backtrail.core.sessions.lookup import check_page, in_project, selection, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.model import Session, SessionList
from backtrail.store import sessions, web_queries


class Choices(NamedTuple):
    """Each maps a parameter's value to its label."""

    projects: dict[str, str]
    sources: dict[str, str]
    branches: dict[str, str]


def list_sessions(
    workspace: Workspace, filters: Filters = NO_FILTERS, *, limit: int | None = None, offset: int = 0
) -> SessionList:
    """One page, newest first."""
    check_page(limit, offset)
    workspace.ensure_fresh()
    wanted = selection(workspace, filters)
    rows = sessions.select_sessions(workspace.store, wanted, limit=limit, offset=offset)
    total = sessions.count_selected(workspace.store, wanted)
    return SessionList(describe(workspace, rows, live_signals(workspace)), total)


def sessions_by_id(workspace: Workspace, identities: Iterable[tuple[str, str]]) -> dict[str, Session]:
    """From (source, id) to the stored sessions, by their full ids."""
    rows = [row for identity in identities if (row := sessions.session_by_id(workspace.store, *identity))]
    return {each.full_id: each for each in describe(workspace, rows, live_signals(workspace))} if rows else {}


def has_sessions(workspace: Workspace) -> bool:
    return sessions.count_sessions(workspace.store) > 0


def content_stamp(workspace: Workspace) -> object:
    """Differs once something that a page shows has changed."""
    return web_queries.content_stamp(workspace.store)


def write_count(workspace: Workspace) -> object:
    """Differs after any write to the store, and is cheaper than `content_stamp`."""
    return web_queries.write_count(workspace.store)


def filter_choices(workspace: Workspace, project: str | None = None) -> Choices:
    """With `project`, the branches are that project's. The most recently used comes first."""
    rows = visible_sessions(workspace, EVERYTHING)
    names = {row.project_path: row.project for row in rows if row.project_path and row.project}
    uses = Counter(name.casefold() for name in names.values())
    projects = {
        (name if uses[name.casefold()] == 1 else path): (
            name if uses[name.casefold()] == 1 else f"{name} ({shorten_home(path, workspace.paths.home)})"
        )
        for path, name in sorted(names.items(), key=lambda item: item[1].casefold())
    }
    sources = sorted({row.source for row in rows} & set(workspace.sources.usable))
    labels = {source: workspace.sources.label(source) for source in sources}
    nearby = in_project(workspace, rows, project) if project else rows
    return Choices(projects, labels, {row.branch: row.branch for row in nearby if row.branch})

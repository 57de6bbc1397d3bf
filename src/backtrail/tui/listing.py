"""Which sessions the picker lists for a query. It reads the store as it is, and waits for nothing."""

from collections import Counter

from msgspec import Struct, field

from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.lookup import in_folder, in_project, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.search.results import Hit, Mode
from backtrail.sources.base import LiveSignal
from backtrail.store.rescrub import is_scrubbed
from backtrail.store.sessions import SessionRow

MOST_HITS = 100

_SHORTEST_ID = 4


class View(Struct, frozen=True):
    """What the user has asked to see."""

    query: str = ""
    sources: tuple[str, ...] = ()
    project: str | None = None
    folder: str | None = None


class Entry(Struct):
    row: SessionRow
    agent: str
    signal: LiveSignal | None
    hit: Hit | None = None

    @property
    def full_id(self) -> str:
        return f"{self.row.source}:{self.row.id}"


class Listing(Struct):
    """`agents` (labels by source) and `projects` (sessions by path) are what the filters can be set to.

    `problem` says why there are no entries, as when the query is at fault.
    """

    view: View
    entries: list[Entry] = field(default_factory=list)
    total: int = 0
    agents: dict[str, str] = field(default_factory=dict)
    projects: dict[str, int] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    problem: str | None = None


def find_entries(workspace: Workspace, view: View, mode: Mode) -> Listing:
    # Nothing may be shown from rows that the current redaction rules have not seen.
    if not is_scrubbed(workspace.store, workspace.clean):
        return Listing(view)
    listed = visible_sessions(workspace)
    listing = Listing(
        view,
        agents={name: workspace.sources.label(name) for name in sorted({row.source for row in listed})},
        projects=Counter(row.project_path for row in listed if row.project_path),
    )
    signals = live_signals(workspace)

    def entry(row: SessionRow, hit: Hit | None = None) -> Entry:
        signal = None if row.host else signals.get((row.source, row.id))
        return Entry(row, workspace.sources.label(row.source), signal, hit)

    # A source that the settings turn off is listed when it is asked for, as by `list`.
    rows = _narrow(
        workspace, visible_sessions(workspace, sources=view.sources) if view.sources else listed, view
    )
    if not view.query.strip():
        listing.entries, listing.total = sorted(map(entry, rows), key=_precedence), len(rows)
        return listing
    try:
        hits, listing.notices, beyond = _search(workspace, view, mode)
    except InputError as error:
        listing.problem = str(error)
        return listing
    found = [entry(row) for row in rows if _has_id(row, view.query.strip())]
    found += [entry(row, hit) for row, hit in hits]
    if not beyond:
        found += map(entry, _named(rows, view.query))
    distinct: dict[int, Entry] = {}
    for each in found:
        distinct.setdefault(each.row.pk, each)
    listing.entries, listing.total = list(distinct.values()), len(distinct) + beyond
    return listing


def _narrow(workspace: Workspace, rows: list[SessionRow], view: View) -> list[SessionRow]:
    rows = in_project(workspace, rows, view.project) if view.project else rows
    return in_folder(workspace, rows, view.folder) if view.folder else rows


def _precedence(entry: Entry) -> tuple[bool, bool]:
    return not (entry.signal and entry.signal.state == "waiting"), entry.row.pinned_at is None


def _search(
    workspace: Workspace, view: View, mode: Mode
) -> tuple[list[tuple[SessionRow, Hit]], list[str], int]:
    """The hits, the engine's notices, and how many more sessions match."""
    from backtrail.features.search.engine import search

    every = visible_sessions(workspace, sources=view.sources, everything=True)
    allowed = {(row.source, row.id): row for row in _narrow(workspace, every, view)}
    projects = {row.project_path for row in allowed.values()}
    results = search(
        workspace,
        view.query,
        # The engine knows projects but not folders, so a folder's hits are picked out of all of them.
        limit=len(every) if view.folder else MOST_HITS,
        project=view.project or (projects.pop() if view.folder and len(projects) == 1 else None),
        sources=view.sources,
        kind="session",
        mode=mode,
        catch_up=False,
    )
    hits = [(row, hit) for hit in results.hits if (row := allowed.get((hit.source or "", hit.id)))]
    return hits, results.notices, results.total - len(results.hits)


def _has_id(row: SessionRow, typed: str) -> bool:
    return len(prefix := typed.removeprefix(f"{row.source}:")) >= _SHORTEST_ID and row.id.startswith(prefix)


def _named(rows: list[SessionRow], query: str) -> list[SessionRow]:
    """This needs no index, and finds the first letter or two of a word, which the engine passes over."""
    words = query.casefold().split()
    if any(word.startswith("-") for word in words):  # an exclusion, not a part of `chat-widget`
        return []
    names = (f"{row.title} {row.project or ''}".casefold() for row in rows)
    return [row for row, name in zip(rows, names, strict=True) if all(word in name for word in words)]

"""Which sessions the picker lists for a query. It reads the store as it is, and waits for nothing."""

import time
from collections import Counter

from msgspec import Struct, field, structs

from backtrail.base.text.prose import count
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.live.machines import unknown_line
from backtrail.core.live.status import stored_status
from backtrail.core.sessions.filters import NO_FILTERS, Filters
from backtrail.core.sessions.lookup import matching_id, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.search.results import Hit, Mode
from backtrail.model import Live, Need, Status
from backtrail.store.rescrub import is_scrubbed
from backtrail.store.sessions import SessionRow, session_by_id

MOST_HITS = 100

_SHORTEST_ID = 4
_READ_SECONDS = 1.0


class View(Struct, frozen=True):
    """What the user has asked to see."""

    query: str = ""
    filters: Filters = NO_FILTERS


class Entry(Struct):
    row: SessionRow
    agent: str
    live: Live | None
    hit: Hit | None = None
    need: Need | None = None

    @property
    def full_id(self) -> str:
        return f"{self.row.source}:{self.row.id}"


class Listing(Struct):
    """`agents` (labels by source) and `projects` (sessions by path) are what the filters can be set to.

    `problem` says why there are no entries, as when the query is at fault.
    `elsewhere` says what the list cannot show of other machines.
    """

    view: View
    entries: list[Entry] = field(default_factory=list)
    total: int = 0
    agents: dict[str, str] = field(default_factory=dict)
    projects: dict[str, int] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    problem: str | None = None
    elsewhere: list[str] = field(default_factory=list)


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
    status = stored_status(workspace)
    listing.elsewhere = _out_of_sight(workspace, status)
    running = {(session.source, session.id): session.live for session in status.sessions}
    needs = {(need.source, need.id): need for need in status.queue}

    def entry(row: SessionRow, hit: Hit | None = None) -> Entry:
        identity = row.source, row.id
        return Entry(
            row, workspace.sources.label(row.source), running.get(identity), hit, needs.get(identity)
        )

    # A source that the settings turn off is listed when it is asked for, as by `list`.
    rows = listed if view.filters == NO_FILTERS else visible_sessions(workspace, view.filters)
    if not view.query.strip():
        places = {identity: place for place, identity in enumerate(needs)}
        rows = sorted(
            rows, key=lambda row: (places.get((row.source, row.id), len(places)), row.pinned_at is None)
        )
        listing.entries, listing.total = list(map(entry, rows)), len(rows)
        return listing
    try:
        hits, listing.notices, beyond = _search(workspace, view, mode)
    except InputError as error:
        listing.problem = str(error)
        return listing
    typed = view.query.strip()
    may_be_id = len(typed.rpartition(":")[2]) >= _SHORTEST_ID
    found = [entry(row) for row in matching_id(rows, typed)] if may_be_id else []
    found += [entry(row, hit) for row, hit in hits]
    if not beyond:
        found += map(entry, _named(rows, view.query))
    distinct: dict[int, Entry] = {}
    for each in found:
        distinct.setdefault(each.row.pk, each)
    listing.entries, listing.total = list(distinct.values()), len(distinct) + beyond
    return listing


def _out_of_sight(workspace: Workspace, status: Status) -> list[str]:
    unsynced = Counter(
        need.host
        for need in status.queue
        if need.host and not session_by_id(workspace.store, need.source, need.id)
    )
    return [
        f"{host} has {count(number, 'session')} in the queue that `backtrail sync` has yet to fetch."
        for host, number in unsynced.items()
    ] + [unknown_line(machine) for machine in status.unknown]


def _search(
    workspace: Workspace, view: View, mode: Mode
) -> tuple[list[tuple[SessionRow, Hit]], list[str], int]:
    """The hits, the engine's notices, and how many more sessions match."""
    from backtrail.features.search.engine import search

    every = visible_sessions(workspace, structs.replace(view.filters, everything=True))
    allowed = {(row.source, row.id): row for row in every}
    only_sessions = structs.replace(view.filters, kind="session")
    results = search(workspace, view.query, only_sessions, limit=MOST_HITS, mode=mode)
    hits = [(row, hit) for hit in results.hits if (row := allowed.get((hit.source or "", hit.id)))]
    return hits, results.notices, results.total - len(results.hits)


def _named(rows: list[SessionRow], query: str) -> list[SessionRow]:
    """This needs no index, and finds the first letter or two of a word, which the engine passes over."""
    words = query.casefold().split()
    if any(word.startswith("-") for word in words):  # an exclusion, not a part of `chat-widget`
        return []
    names = (f"{row.title} {row.project or ''}".casefold() for row in rows)
    return [row for row, name in zip(rows, names, strict=True) if all(word in name for word in words)]


def read_latest(workspace: Workspace, entry: Entry, *, patient: bool) -> None:
    """A key may be pressed before the refresh in the background has reached this session."""
    row, wait = entry.row, _READ_SECONDS if patient else 0
    workspace.refresh(
        RefreshOptions(
            sources={row.source},
            since=time.time(),
            also={(row.source, row.id)},
            wait=wait,
            budget=wait + _READ_SECONDS,
        )
    )

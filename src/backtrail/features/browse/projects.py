"""The projects, and one project with its sessions, its notes and its messages over time."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from msgspec import Struct, field

from backtrail.base.clock import to_datetime
from backtrail.base.paths import project_name
from backtrail.base.text.prose import clip
from backtrail.core.live.signals import live_signals
from backtrail.core.notes.projects import ProjectNote, project_notes
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.filters import EVERYTHING
from backtrail.core.sessions.lookup import is_excluded, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import NotFound
from backtrail.model import Session
from backtrail.store import web_queries
from backtrail.store.notes import NoteRow, all_notes
from backtrail.store.sessions import SessionRow

_NOTES_SHOWN = 100
_FEWEST_BARS = 30
_MOST_BARS = 90
_SPANS = {1: "day", 7: "week", 28: "four weeks", 364: "year"}


class Bar(Struct):
    first: date
    last: date
    messages: int = 0
    sessions: set[int] = field(default_factory=set)


class Activity(Struct):
    """Each bar covers one `span`."""

    bars: list[Bar]
    span: str


class Summary(NamedTuple):
    latest: SessionRow
    updated_at: datetime | None
    sessions: int
    pinned: list[SessionRow]


class ProjectView(Struct, kw_only=True):
    """`listed` of its `total` sessions fall in the chosen days, and `sessions` is one page of those.

    `active_days` counts the messages of each day that had any, the latest first.
    """

    name: str
    path: str
    host: str | None
    total: int
    activity: Activity
    active_days: dict[date, int]
    listed: int
    sessions: list[Session]
    notes: list[ProjectNote]


def list_projects(workspace: Workspace) -> list[Summary]:
    groups: dict[tuple[str | None, str], list[SessionRow]] = {}
    for row in visible_sessions(workspace):
        if row.project_path:
            groups.setdefault((row.project_host, row.project_path), []).append(row)
    return [
        Summary(
            rows[0],
            to_datetime(rows[0].updated_at),
            len(rows),
            [row for row in rows if row.pinned_at is not None],
        )
        for rows in groups.values()
    ]


def view_project(
    workspace: Workspace,
    path: str,
    host: str | None,
    *,
    days: tuple[date, date] | None,
    limit: int,
    offset: int,
) -> ProjectView:
    rows = [
        row for row in visible_sessions(workspace, EVERYTHING) if (row.project_path or "").strip() == path
    ]
    # A session's link names its own machine, though it may count towards a clone on this one.
    host = next((row.project_host for row in rows if row.host == host), host)
    rows = [row for row in rows if row.project_host == host]
    if rows:
        path = rows[0].project_path or ""
    notes = [] if host or is_excluded(workspace, path) else project_notes(workspace, path, _NOTES_SHOWN)
    if not path or not (rows or notes):
        raise NotFound(f"No project is at {clip(path, 200)!r}. The Projects page lists them.")
    counts = web_queries.messages_by_day(workspace.store, [row.pk for row in rows])
    active_days: Counter[date] = Counter()
    for day, _, messages in counts:
        active_days[_day(day)] += messages
    chosen = {session for day, session, _ in counts if days and days[0] <= _day(day) <= days[1]}
    listed = [row for row in rows if not days or row.pk in chosen]
    return ProjectView(
        name=project_name(path),
        path=path,
        host=host,
        total=len(rows),
        activity=chart(counts, datetime.now().astimezone().date()),
        active_days=dict(sorted(active_days.items(), reverse=True)),
        listed=len(listed),
        sessions=describe(workspace, listed[offset:][:limit], live_signals(workspace)),
        notes=notes,
    )


def stored_note(workspace: Workspace, path: str | None) -> NoteRow:
    """From the store's scrubbed mirror, so `path` can reach no other file."""
    found = next((each for each in all_notes(workspace.store) if each.path == path), None)
    if not found or is_excluded(workspace, found.project_path):
        raise NotFound("There is no such note. It may have been moved or deleted: search for it.")
    return found


def chart(counts: Iterable[tuple[str, int, int]], today: date) -> Activity:
    """`counts` are (date, session, messages). The last bar ends today, and takes any later date too."""
    ages = [(max(0, (today - _day(day)).days), session, messages) for day, session, messages in counts]
    oldest = max((age for age, _, _ in ages), default=0)
    width = next((days for days in _SPANS if oldest // days < _MOST_BARS), max(_SPANS))
    bars = [
        Bar(today - timedelta(days=(place + 1) * width - 1), today - timedelta(days=place * width))
        for place in range(min(_MOST_BARS, max(_FEWEST_BARS, oldest // width + 1)))
    ]
    for age, session, messages in ages:
        bar = bars[min(age // width, len(bars) - 1)]
        bar.messages += messages
        bar.sessions.add(session)
    return Activity(bars[::-1], _SPANS[width])


def _day(text: str) -> date:
    """SQLite also knows years that Python does not."""
    return date.fromisoformat(max(text, "0001-01-01"))

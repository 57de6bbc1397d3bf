"""The projects, one project with its sessions and notes, and one note."""

from datetime import date, datetime
from typing import NamedTuple

from starlette.responses import Response

from backtrail.base.clock import to_datetime
from backtrail.base.text.prose import clip
from backtrail.core.live.signals import live_signals
from backtrail.core.notes.projects import project_notes
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.lookup import is_excluded, visible_sessions
from backtrail.errors import InputError, NotFound
from backtrail.store import web_queries
from backtrail.store.notes import all_notes
from backtrail.store.sessions import SessionRow, project_name
from backtrail.web.calls import Call
from backtrail.web.views.activity import chart
from backtrail.web.views.overview import SESSIONS_ON_A_PAGE

_NOTES_SHOWN = 100


class Summary(NamedTuple):
    latest: SessionRow
    updated_at: datetime | None
    sessions: int


def index(call: Call) -> Response:
    groups: dict[tuple[str | None, str], list[SessionRow]] = {}
    for row in visible_sessions(call.workspace):
        if row.project_path:
            groups.setdefault((row.host, row.project_path), []).append(row)
    summaries = [Summary(rows[0], to_datetime(rows[0].updated_at), len(rows)) for rows in groups.values()]
    return call.page("projects.html", projects=summaries)


def project(call: Call) -> Response:
    workspace, given = call.workspace, call.given
    path, host = given.text("path") or "", given.text("host")
    rows = [
        row
        for row in visible_sessions(workspace, everything=True)
        if ((row.project_path or "").strip(), row.host) == (path, host)
    ]
    path = rows[0].project_path or "" if rows else path
    notes = [] if host or is_excluded(workspace, path) else project_notes(workspace, path, _NOTES_SHOWN)
    if not path or not (rows or notes):
        raise NotFound(f"No project is at {clip(path, 200)!r}. The Projects page lists them.")
    counts = web_queries.messages_by_day(workspace.store, [row.pk for row in rows])
    activity = chart(counts, datetime.now().astimezone().date())
    day = _date(given.text("day"))
    chosen = next((bar for bar in activity.bars if day and bar.first <= day <= bar.last), None)
    listed = [row for row in rows if not chosen or row.pk in chosen.sessions]
    return call.page(
        "project.html",
        name=project_name(path),
        path=path,
        host=host,
        total=len(rows),
        activity=activity,
        chosen=chosen,
        listed=len(listed),
        sessions=describe(workspace, listed[given.offset() :][:SESSIONS_ON_A_PAGE], live_signals(workspace)),
        page_size=SESSIONS_ON_A_PAGE,
        notes=notes,
    )


def _date(typed: str | None) -> date | None:
    try:
        return date.fromisoformat(typed) if typed else None
    except ValueError:
        raise InputError(
            f"day cannot be {clip(typed or '', 80)!r}. Give a date such as 2026-03-31."
        ) from None


def note(call: Call) -> Response:
    """From the store's scrubbed mirror, so the address can reach no other file."""
    path = call.given.text("path")
    found = next((each for each in all_notes(call.workspace.store) if each.path == path), None)
    if not found or is_excluded(call.workspace, found.project_path):
        raise NotFound("There is no such note. It may have been moved or deleted: search for it.")
    return call.page("note.html", note=found, created_at=to_datetime(found.created_at))

"""The projects, one project with its sessions and notes, and one note."""

from datetime import date

from msgspec import structs
from starlette.responses import Response

from backtrail.base.clock import to_datetime
from backtrail.base.text.prose import clip
from backtrail.errors import InputError
from backtrail.features.browse.projects import list_projects, stored_note, view_project
from backtrail.web.calls import Call
from backtrail.web.views.overview import SESSIONS_ON_A_PAGE


def index(call: Call) -> Response:
    return call.page("projects.html", projects=list_projects(call.workspace))


def project(call: Call) -> Response:
    given = call.given
    path, host, day = given.text("path") or "", given.text("host"), _date(given.text("day"))
    view = view_project(call.workspace, path, host, day=day, limit=SESSIONS_ON_A_PAGE, offset=given.offset())
    return call.page("project.html", page_size=SESSIONS_ON_A_PAGE, **structs.asdict(view))


def _date(typed: str | None) -> date | None:
    try:
        return date.fromisoformat(typed) if typed else None
    except ValueError:
        raise InputError(
            f"day cannot be {clip(typed or '', 80)!r}. Give a date such as 2026-03-31."
        ) from None


def note(call: Call) -> Response:
    found = stored_note(call.workspace, call.given.text("path"))
    return call.page("note.html", note=found, created_at=to_datetime(found.created_at))

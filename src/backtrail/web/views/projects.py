"""The projects, one project with its sessions and notes, and one note."""

from msgspec import structs
from starlette.responses import Response

from backtrail.base.clock import to_datetime
from backtrail.features.browse.projects import list_projects, stored_note, view_project
from backtrail.web.calls import Call
from backtrail.web.views.overview import SESSIONS_ON_A_PAGE


def index(call: Call) -> Response:
    return call.page("projects.html", projects=list_projects(call.workspace))


def project(call: Call) -> Response:
    given = call.given
    path, host, days = given.text("path") or "", given.text("host"), given.days()
    view = view_project(
        call.workspace, path, host, days=days, limit=SESSIONS_ON_A_PAGE, offset=given.offset()
    )
    return call.page("project.html", page_size=SESSIONS_ON_A_PAGE, chosen=days, **structs.asdict(view))


def note(call: Call) -> Response:
    found = stored_note(call.workspace, call.given.text("path"))
    return call.page("note.html", note=found, created_at=to_datetime(found.created_at))

"""Every route."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from backtrail.web import actions, api, remotes
from backtrail.web.calls import View, endpoint, error_response
from backtrail.web.guard import Guard
from backtrail.web.responses import static_file
from backtrail.web.services import Services
from backtrail.web.views import activity, blame, overview, projects, searching, transcript


def _get(path: str, view: View) -> Route:
    return Route(path, endpoint(view), methods=["GET"])


def _post(path: str, view: View, *, slow: bool = False) -> Route:
    return Route(path, endpoint(view, slow=slow), methods=["POST"])


ROUTES = [
    _get("/", overview.recap),
    _get("/set-aside", overview.set_aside),
    _get("/running", overview.running),
    _get("/sessions", overview.sessions),
    _get("/sessions/{id:path}", transcript.session),
    _get("/changes/{id:path}", transcript.changes),
    _get("/turns/{id:path}", transcript.turns),
    _get("/output/{id:path}", transcript.output),
    _get("/search", searching.search),
    _post("/passages", searching.passages),
    _post("/ask", searching.ask, slow=True),
    _get("/blame", blame.blame),
    _get("/projects", projects.index),
    _get("/project", projects.project),
    _get("/activity", activity.activity),
    _get("/note", projects.note),
    _get("/api/recap", api.recap),
    _get("/api/live", api.live),
    _get("/api/sessions", api.sessions),
    _get("/api/sessions/{id:path}", api.session),
    _get("/api/search", api.search),
    _get("/api/diff/{id:path}", api.diff),
    _get("/api/blame", api.blame),
    _get("/api/log", api.log),
    _get("/api/usage", api.usage),
    _get("/api/fixes", api.fixes),
    _get("/api/pins", api.pins),
    _get("/api/export/{id:path}", api.export),
    _get("/api/resume/{id:path}", api.resume),
    _get("/api/handoff/{id:path}", api.handoff),
    _get("/api/remotes", remotes.index),
    Route("/api/changes", api.changes),
    _post("/api/ask", api.ask, slow=True),
    _post("/api/open/{id:path}", actions.open_, slow=True),
    _post("/api/pin/{id:path}", actions.pin),
    _post("/api/unpin/{id:path}", actions.unpin),
    _post("/api/rename/{id:path}", actions.rename),
    _post("/api/done/{id:path}", actions.done),
    _post("/api/snooze/{id:path}", actions.snooze),
    _post("/api/restore", actions.restore),
    _post("/api/import", actions.import_, slow=True),
    _post("/api/remotes/add", remotes.add, slow=True),
    _post("/api/remotes/remove", remotes.remove),
    _post("/api/sync", remotes.sync, slow=True),
    Route("/static/{edition}/{name}", static_file),
]


def make_app(services: Services) -> ASGIApp:
    app = Starlette(routes=ROUTES, exception_handlers={HTTPException: _refuse})
    app.state.services = services
    return Guard(app, services.workspaces.paths)


async def _refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    headers = error.headers or {}
    messages = {
        404: "There is nothing at this address. Check it against docs/web.md, or start from /.",
        405: f"This address does not take {request.method}. Use {headers.get('Allow')}.",
    }
    response = error_response(request, error.status_code, messages.get(error.status_code, error.detail))
    response.headers.update(headers)
    return response

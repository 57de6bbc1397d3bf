"""JSON, rendered templates and static files as responses."""

from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, FileSystemLoader
from msgspec import json
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from backtrail.base.scrub import repair
from backtrail.core.pages import render
from backtrail.web import markup
from backtrail.web.parameters import day_parameters

_HERE = Path(__file__).parent
_SHARED_FILES = ("base.css", "recap.css", "code.css", "changes.css", "page.js", "icon.svg")
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def is_api(request: Request) -> bool:
    return str(request.scope["path"]).startswith("/api/")


def json_response(value: Any, status: int = 200) -> Response:
    return Response(json.encode(value), status, media_type="application/json")


def json_error(status: int, message: str) -> Response:
    return json_response({"error": repair(message)}, status)


def html_response(template: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(_environment().get_template(template).render(**values), status)


def prepare_pages() -> None:
    """Compile and import what the first transcript would otherwise wait for."""
    from backtrail.core.pages.markdown import render_markdown

    for template in ("session.html", "turns.html", "layout.html", "front.html", "search.html"):
        _environment().get_template(template)
    render_markdown("```python\n```", colours=True)


def door(request: Request) -> Response:
    """The frame of the app with nothing in it. Its script fetches the page if the browser has the token.

    A browser cannot send the token when it navigates, so that is no failure.
    """
    is_navigation = request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
    return html_response("door.html", 200 if is_navigation else 401)


async def static_file(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _static_files():
        return json_error(404, "There is no such file. Reload the page.")
    # The address holds a digest of the files, so a browser may keep them.
    lasting = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(_static_files()[name], headers=lasting, media_type=_MEDIA_TYPES[Path(name).suffix])


@cache
def _static_files() -> dict[str, bytes]:
    own = (path for path in sorted((_HERE / "static").iterdir()) if path.suffix in _MEDIA_TYPES)
    return {path.name: path.read_bytes() for path in (*(render.STATIC / n for n in _SHARED_FILES), *own)}


@cache
def _environment() -> Environment:
    shared = render.environment()
    assert shared.loader
    made = shared.overlay(loader=ChoiceLoader([FileSystemLoader(_HERE / "templates"), shared.loader]))
    edition = sha256(b"".join(_static_files().values())).hexdigest()[:12]
    made.filters = shared.filters | markup.FILTERS
    made.tests = shared.tests | markup.TESTS
    made.globals = shared.globals | {
        "in_app": True,
        "team": None,
        "day_parameters": day_parameters,
        "static": f"/static/{edition}",
    }
    return made

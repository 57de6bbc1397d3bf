"""What every request must pass before any route sees it, and the headers on every response."""

import hmac
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backtrail.base.log import log_ignored
from backtrail.base.paths import Paths
from backtrail.base.regexes import regex
from backtrail.errors import BacktrailError
from backtrail.web.access import read_token
from backtrail.web.responses import door, is_api, json_error

MAX_URL_BYTES = 32 << 10
MAX_HEADER_BYTES = 64 << 10

_LOCAL_HOST = regex(r"(?:localhost\.?|127\.0\.0\.1|\[::1\])(?::[0-9]{1,5})?", re.IGNORECASE)
# No frame-ancestors: VS Code's Simple Browser is a cross-site frame. A frame without the token shows nothing.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    # An editor that isolates its frames shows only those that ask for the same.
    "Cross-Origin-Embedder-Policy": "require-corp",
    "Cross-Origin-Resource-Policy": "cross-origin",
    "Cache-Control": "no-store",
}
_NO_TOKEN = "This needs the token: send the content of the api-token file in the X-Api-Token header."


class Guard:
    def __init__(self, app: ASGIApp, paths: Paths) -> None:
        self._app, self._paths = app, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        scope, host = request.scope, request.headers.get("host", "")
        if not _LOCAL_HOST.fullmatch(host):
            return json_error(421, "This server answers only to 127.0.0.1 and localhost. Use one of those.")
        if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_URL_BYTES:
            return json_error(414, f"The URL is over {MAX_URL_BYTES >> 10} KB. Shorten it.")
        if sum(len(name) + len(value) for name, value in scope["headers"]) > MAX_HEADER_BYTES:
            return json_error(431, f"The headers are over {MAX_HEADER_BYTES >> 10} KB. Send fewer.")
        if any(origin.lower() != f"http://{host.lower()}" for origin in request.headers.getlist("origin")):
            return json_error(403, "Requests from other sites are refused. Use the app's own pages.")
        if scope["path"].startswith("/static/") or self._has_token(request):
            return None
        return json_error(401, _NO_TOKEN) if is_api(request) else door(request)

    def _has_token(self, request: Request) -> bool:
        offered = request.headers.get("x-api-token", "")
        if not offered and request.method in ("GET", "HEAD") and not is_api(request):
            offered = request.query_params.get("token", "")
        try:
            return hmac.compare_digest(offered.encode(errors="replace"), read_token(self._paths).encode())
        except BacktrailError:  # its message names a path; `serve --url` shows it to the owner
            log_ignored()
            return False

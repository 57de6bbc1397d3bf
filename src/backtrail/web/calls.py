"""From a request to a plain function in a worker thread, and from its errors to responses."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from backtrail.base.scrub import repair
from backtrail.core.pages.links import session_url
from backtrail.core.remotes.sightings import Elsewhere
from backtrail.core.sessions.lookup import find_session
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError, InputError, NotFound, StoreError
from backtrail.features.sync import team
from backtrail.web.parameters import Parameters
from backtrail.web.responses import html_response, is_api, json_error, json_response
from backtrail.web.services import Services
from backtrail.web.syncer import NotSyncedYet
from backtrail.web.workspaces import BadSettings

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 64 << 10
MAX_SLOW_CALLS = 8
# How old a look at the agents' files may be. The API waits for a new one; a page follows by itself.
_API_MAX_AGE = 1
_PAGE_MAX_AGE = 5
_STATUSES = {
    NotFound: 404,
    InputError: 400,
    StoreError: 503,
    BadSettings: 503,
    NotSyncedYet: 503,
    BacktrailError: 409,
}

Body = TypeVar("Body")


class Call:
    """`abandoned` is set once the client of a slow view has hung up."""

    def __init__(self, request: Request, content: bytes, abandoned: threading.Event) -> None:
        self.abandoned = abandoned
        self.services: Services = request.app.state.services
        self.given = Parameters(request.query_params)
        self.id: str = request.path_params.get("id", "")
        self.is_team = _is_team(request)
        self._content = content
        indexer, has_no_second_look = self.services.indexer, is_api(request)
        indexer.freshen(_API_MAX_AGE if has_no_second_look else _PAGE_MAX_AGE, wait=has_no_second_look)
        # Taken before anything is read, so that a page never claims to be newer than it is.
        self.server_state = self.services.feed.state
        self.workspace: Workspace = self.services.workspaces.current()
        self.workspace.warnings, self.workspace.complete = list(indexer.warnings), indexer.complete
        self._has_gathered = False

    def gather(self, from_hubs: Callable[[Workspace], Workspace]) -> None:
        """With `team`, the call's workspace becomes one that holds what teammates share."""
        if self.is_team and not self._has_gathered:
            self.workspace, self._has_gathered = from_hubs(self.workspace), True

    def close(self) -> None:
        if self._has_gathered:
            self.workspace.close()

    def body(self, shape: type[Body]) -> Body:
        try:
            return msgspec.json.decode(self._content.strip() or b"{}", type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            fields = ", ".join(field.encode_name for field in msgspec.structs.fields(shape))  # type: ignore[arg-type]
            expected = f"a JSON object with these fields at most: {fields}" if fields else "no body"
            raise InputError(f"The body cannot be used: {str(error)[:200]}. Send {expected}.") from None

    def stored_id(self) -> str:
        """The id in the address. The session may have begun a moment ago, so a miss reads the files again."""
        self.gather(lambda own: team.for_session(own, self.id))
        if self.is_team:
            return self.id
        try:
            find_session(self.workspace, self.id)
        except NotFound:
            source, _, session_id = self.id.partition(":")
            if Elsewhere(self.workspace).live(source, session_id):
                self.services.syncer.wake.set()
                raise NotSyncedYet(
                    "It runs on another machine, and shows here once a sync has brought it."
                ) from None
            self.services.indexer.freshen(0, wait=True)
        return self.id

    def report(self, found: Struct, **more: Any) -> Response:
        return json_response(self.workspace.envelope(found) | more)

    def page(self, template: str, **values: Any) -> Response:
        shared: dict[str, Any] = {
            "home": self.workspace.paths.home,
            "server": self.server_state,
            "given": self.given,
        }
        if self.is_team:
            shared |= {"team": 1, "session_url": partial(session_url, team=1)}
        return html_response(template, **shared | values)


View = Callable[[Call], Response]


def _is_team(request: Request) -> bool:
    """Teammates' sessions are only ever read."""
    return request.method != "POST" and Parameters(request.query_params).switch("team")


def endpoint(view: View, *, slow: bool = False) -> Callable[[Request], Awaitable[Response]]:
    """A `slow` view waits on a model, a hub or another program, so it takes none of the few workers."""

    async def answer(request: Request) -> Response:
        services: Services = request.app.state.services
        services.feed.note_visit()
        try:
            abandoned = threading.Event()
            run = partial(_run, view, request, await _read_body(request), abandoned)
            if not slow and not request.query_params.get("team"):
                return await asyncio.wrap_future(services.workers.submit(run))
            watch = asyncio.ensure_future(hang_up(request))
            watch.add_done_callback(lambda _: abandoned.set())
            try:
                return await asyncio.wrap_future(_in_own_thread(services, run))
            finally:
                watch.cancel()
        except asyncio.CancelledError:  # only a shutdown cancels a request, and would log it as a crash
            return error_response(request, 503, "The server has stopped. Start it with `backtrail serve`.")

    return answer


async def hang_up(request: Request) -> None:
    """Returns when the client has gone."""
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def _read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is over {MAX_BODY_BYTES >> 10} KB. Send less.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    content = b""
    try:
        async for piece in request.stream():
            if len(content := content + piece) > MAX_BODY_BYTES:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "The body ended early. Send it again.") from None
    return content


def _run(view: View, request: Request, content: bytes, abandoned: threading.Event) -> Response:
    try:
        with closing(Call(request, content, abandoned)) as call:
            return view(call)
    except BacktrailError as error:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return error_response(request, status, str(error))
    except Exception:
        log.exception("%s failed.", view.__name__)
        return error_response(
            request, 500, "backtrail failed on this request. The server's output says where."
        )


_slow_calls = threading.BoundedSemaphore(MAX_SLOW_CALLS)


def _in_own_thread(services: Services, run: Callable[[], Response]) -> Future[Response]:
    """A daemon thread, so that Ctrl-C does not wait for a model."""
    if not _slow_calls.acquire(blocking=False):
        raise HTTPException(429, f"{MAX_SLOW_CALLS} slow requests are under way. Retry when one has ended.")
    future: Future[Response] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(run())
        finally:
            services.workspaces.close()
            _slow_calls.release()

    threading.Thread(target=work, daemon=True).start()
    return future


def error_response(request: Request, status: int, message: str) -> Response:
    if is_api(request) or request.method == "POST":
        return json_error(status, message)
    return html_response("error.html", status, status=status, message=repair(message))

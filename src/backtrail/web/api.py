"""The JSON routes that read. Each gives what its command's `--json` prints."""

import asyncio
import re
from typing import Any, get_args

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from backtrail.errors import InputError
from backtrail.features.browse.exporting import Form, export_session
from backtrail.features.browse.reading import read_session
from backtrail.features.resume.resume import plan_resume
from backtrail.features.upkeep.pins import pinned_sessions
from backtrail.model import SessionDetail
from backtrail.web import queries
from backtrail.web.calls import Call
from backtrail.web.changes import ChangeFeed
from backtrail.web.responses import json_response

_DEFAULT_SESSIONS = 30
_DEFAULT_HITS = 10
_LONGEST_POLL_SECONDS = 25


def _report(call: Call, found: Struct, **more: Any) -> Response:
    return json_response(call.workspace.envelope(found) | more)


def recap(call: Call) -> Response:
    return json_response(queries.recap(call))


def live(call: Call) -> Response:
    return _report(call, queries.status(call, read=True))


def sessions(call: Call) -> Response:
    return _report(call, queries.sessions(call, None if call.given.switch("all") else _DEFAULT_SESSIONS))


def search(call: Call) -> Response:
    if (query := call.given.text("q")) is None:
        raise InputError("The query is empty. Give some words, as in /api/search?q=rates+cache.")
    return _report(call, queries.search(call, query, _DEFAULT_HITS))


def ask(call: Call) -> Response:
    return json_response(queries.answer(call))


def pins(call: Call) -> Response:
    return _report(call, pinned_sessions(call.workspace))


def session(call: Call) -> Response:
    return _report(call, _detail(call))


def export(call: Call) -> Response:
    given, detail = call.given, _detail(call)
    form: Form = given.choice("format", get_args(Form)) or "markdown"
    suffix, media_type = ("html", "text/html") if form == "html" else ("md", "text/markdown")
    tools, focus, superseded = given.switch("tools"), given.number("turn"), given.switch("superseded")
    name = "-".join(re.findall(r"[a-z0-9]+", f"{detail.title[:60]} {detail.short_id}".lower())) or "session"
    return Response(
        export_session(call.workspace, detail, form, tools=tools, focus=focus, superseded=superseded),
        headers={"Content-Disposition": f'attachment; filename="{name}.{suffix}"'},
        media_type=media_type,
    )


def _detail(call: Call) -> SessionDetail:
    given = call.given
    tools, first, superseded = given.switch("tools"), given.number("turn"), given.switch("superseded")
    return read_session(call.workspace, call.stored_id(), first, tools=tools, superseded=superseded)


def resume(call: Call) -> Response:
    plan = plan_resume(call.workspace, call.id)
    return _report(call, plan.launch, warnings=plan.warnings)


async def changes(request: Request) -> Response:
    """The current state; with `after`, not before another has replaced it or some time has passed."""
    feed: ChangeFeed = request.app.state.services.feed
    feed.note_visit()
    with feed.listening(notifies=request.query_params.get("notifies") == "true") as changed:
        if request.query_params.get("after") == feed.state.id:
            ends = [asyncio.ensure_future(changed.wait()), asyncio.ensure_future(_hang_up(request))]
            try:
                await asyncio.wait(ends, timeout=_LONGEST_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for end in ends:
                    end.cancel()
    return json_response(feed.state)


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass

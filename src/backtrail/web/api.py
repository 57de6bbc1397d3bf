"""The JSON routes that read. Each gives what its command's `--json` prints."""

import asyncio
import re
from typing import get_args

from starlette.requests import Request
from starlette.responses import Response

from backtrail.errors import InputError
from backtrail.features.browse.exporting import Form, export_session
from backtrail.features.browse.reading import read_session
from backtrail.features.changes import diff as diffs
from backtrail.features.log import build as logs
from backtrail.features.recap.set_aside import list_set_aside
from backtrail.features.resume.handoff import write_handoff
from backtrail.features.resume.resume import plan_resume
from backtrail.features.search.ask.answer import write_answer
from backtrail.features.search.fixes.finder import DEFAULT_FIXES, find_fixes
from backtrail.features.upkeep.pins import pinned_sessions
from backtrail.features.usage import report as usages
from backtrail.features.usage.report import By
from backtrail.model import DEFAULT_BRIEF_TOKENS, SessionDetail
from backtrail.web import queries
from backtrail.web.calls import Call, hang_up
from backtrail.web.changes import ChangeFeed
from backtrail.web.responses import json_response

_DEFAULT_SESSIONS = 30
_DEFAULT_HITS = 10
_LONGEST_POLL_SECONDS = 25


def recap(call: Call) -> Response:
    return json_response(queries.recap(call))


def live(call: Call) -> Response:
    return call.report(queries.status(call))


def sessions(call: Call) -> Response:
    given = call.given
    limit = given.number("limit") or (None if given.switch("all") else _DEFAULT_SESSIONS)
    if given.switch("set_aside"):
        return call.report(
            list_set_aside(call.workspace, given.filters(), limit=limit, offset=given.offset())
        )
    return call.report(queries.sessions(call, limit))


def search(call: Call) -> Response:
    if (query := call.given.text("q")) is None:
        raise InputError("The query is empty. Give some words, as in /api/search?q=rates+cache.")
    return call.report(queries.search(call, query, _DEFAULT_HITS))


def ask(call: Call) -> Response:
    asked, model = call.body(queries.Question), queries.model(call)
    return json_response(write_answer(call.workspace, queries.passages(call, asked), asked.question, model))


def fixes(call: Call) -> Response:
    given = call.given
    if (error := given.text("error")) is None:
        raise InputError("The error is empty. Give its text, as in /api/fixes?error=No+module+named+redis.")
    found = find_fixes(call.workspace, error, given.filters(), limit=given.number("limit") or DEFAULT_FIXES)
    return call.report(found, complete=found.complete)


def pins(call: Call) -> Response:
    return call.report(pinned_sessions(call.workspace))


def session(call: Call) -> Response:
    return call.report(_detail(call))


def diff(call: Call) -> Response:
    given, session_id = call.given, call.stored_id()
    path, turn = given.text("path"), given.number("turn")
    return call.report(
        diffs.diff(call.workspace, session_id, path, turn=turn, with_patch=not given.switch("stat"))
    )


def blame(call: Call) -> Response:
    if (target := call.given.text("path")) is None:
        raise InputError("Give a path, a line or a hash, as in /api/blame?path=/code/shop/cart.py:12.")
    return call.report(queries.blame(call, target, _DEFAULT_SESSIONS))


def log(call: Call) -> Response:
    return call.report(logs.log(call.workspace, call.given.filters()))


def usage(call: Call) -> Response:
    by: By = call.given.choice("by", get_args(By)) or "day"
    split: By | None = call.given.choice("split", get_args(By))
    return call.report(usages.usage(call.workspace, call.given.filters(), by=by, split=split))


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
    given, session_id = call.given, call.stored_id()
    tools, first, superseded = given.switch("tools"), given.number("turn"), given.switch("superseded")
    return read_session(
        call.workspace,
        session_id,
        first,
        tools=tools,
        superseded=superseded,
        around=given.number("around", least=0),
    )


def resume(call: Call) -> Response:
    plan = plan_resume(call.workspace, call.id, folder=call.given.text("in"))
    return call.report(plan.launch, warnings=plan.warnings)


def handoff(call: Call) -> Response:
    given, session_id = call.given, call.stored_id()
    to, folder = given.text("to"), given.text("in")
    if folder and not to:
        raise InputError("`in` says where the next agent starts. Name that agent with `to`.")
    budget = given.number("budget") or DEFAULT_BRIEF_TOKENS
    return call.report(write_handoff(call.workspace, session_id, to=to, budget=budget, folder=folder))


async def changes(request: Request) -> Response:
    """The current state; with `after`, not before another has replaced it or some time has passed."""
    feed: ChangeFeed = request.app.state.services.feed
    feed.note_visit()
    with feed.listening(notifies=request.query_params.get("notifies") == "true") as changed:
        if request.query_params.get("after") == feed.state.id:
            ends = [asyncio.ensure_future(changed.wait()), asyncio.ensure_future(hang_up(request))]
            try:
                await asyncio.wait(ends, timeout=_LONGEST_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for end in ends:
                    end.cancel()
    return json_response(feed.state)

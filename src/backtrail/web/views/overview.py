"""The recap, what was set aside, the running sessions and the list of all sessions."""

from starlette.responses import Response

from backtrail.core.live.limits import limit_line
from backtrail.core.live.machines import unknown_line
from backtrail.core.live.status import NEED_WORDS, status_line, stored_status
from backtrail.core.sessions.filters import EVERYTHING
from backtrail.core.sessions.installed import searched_folders
from backtrail.features.browse.listing import filter_choices, sessions_by_id
from backtrail.features.recap.set_aside import list_set_aside
from backtrail.web import queries
from backtrail.web.calls import Call

SESSIONS_ON_A_PAGE = 50


def recap(call: Call) -> Response:
    return call.page("front.html", recap=queries.recap(call))


def set_aside(call: Call) -> Response:
    found = list_set_aside(call.workspace, EVERYTHING)
    return call.page("set_aside.html", found=found, sessions={each.full_id: each for each in found.sessions})


def running(call: Call) -> Response:
    workspace = call.workspace
    status = stored_status(workspace)
    queued = {need.full_id for need in status.queue}
    known = {each.full_id: each for each in status.sessions}
    known |= sessions_by_id(
        workspace, ((need.source, need.id) for need in status.queue if need.full_id not in known)
    )
    return call.page(
        "running.html",
        status=status,
        summary=status_line(status),
        queue=[(need, known.get(need.full_id)) for need in status.queue],
        others=[each for each in status.sessions if each.full_id not in queued],
        limits=[(limit, limit_line(workspace, limit)) for limit in status.limits],
        unknown=[(machine, unknown_line(machine)) for machine in status.unknown],
        needs=len(queued),
        NEED_WORDS=NEED_WORDS,
        warnings=workspace.warnings,
    )


def sessions(call: Call) -> Response:
    found, choices = (
        queries.sessions(call, SESSIONS_ON_A_PAGE),
        filter_choices(call.workspace, call.given.text("project")),
    )
    return call.page(
        "sessions.html",
        found=found,
        choices=choices,
        page_size=call.given.number("limit") or SESSIONS_ON_A_PAGE,
        has_hub=queries.has_hub(call),
        searched=[] if choices.sources or call.is_team else searched_folders(call.workspace),
    )

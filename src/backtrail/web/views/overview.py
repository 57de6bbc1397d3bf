"""The recap, the running sessions and the list of all sessions."""

from starlette.responses import Response

from backtrail.core.sessions.installed import searched_folders
from backtrail.features.browse.listing import filter_choices
from backtrail.web import queries
from backtrail.web.calls import Call

SESSIONS_ON_A_PAGE = 50


def recap(call: Call) -> Response:
    built = queries.recap(call)
    return call.page("front.html", recap=built, waiting=len(built.waiting))


def running(call: Call) -> Response:
    status = queries.status(call, read=False)
    waiting = sum(each.live is not None and each.live.state == "waiting" for each in status.sessions)
    return call.page("running.html", status=status, waiting=waiting, warnings=call.workspace.warnings)


def sessions(call: Call) -> Response:
    found, choices = queries.sessions(call, SESSIONS_ON_A_PAGE), filter_choices(call.workspace)
    return call.page(
        "sessions.html",
        found=found,
        choices=choices,
        page_size=call.given.number("limit") or SESSIONS_ON_A_PAGE,
        searched=[] if choices.sources else searched_folders(call.workspace),
    )

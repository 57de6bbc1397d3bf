"""From a file, a line or a commit to the sessions and prompts behind it."""

from starlette.responses import Response

from backtrail.errors import BacktrailError
from backtrail.features.browse.listing import filter_choices
from backtrail.web import queries
from backtrail.web.calls import Call

_SESSIONS_ON_A_PAGE = 20


def blame(call: Call) -> Response:
    found, problem = None, None
    if target := call.given.text("path"):
        try:
            found = queries.blame(call, target, _SESSIONS_ON_A_PAGE)
        except BacktrailError as error:
            problem = str(error)
    return call.page(
        "blame.html",
        found=found,
        problem=problem,
        choices=filter_choices(call.workspace),
        has_hub=queries.has_hub(call),
        page_size=call.given.number("limit") or _SESSIONS_ON_A_PAGE,
    )

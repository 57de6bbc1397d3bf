"""Search, and the answer to a question."""

from starlette.responses import Response

from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe
from backtrail.errors import InputError
from backtrail.features.search.results import Hit
from backtrail.model import Session
from backtrail.store.sessions import session_by_id
from backtrail.web import queries
from backtrail.web.calls import Call
from backtrail.web.views.choices import filter_choices

_HITS_ON_A_PAGE = 20
_FILTERS = ("project", "source", "since", "until")


def search(call: Call) -> Response:
    query, results, problem = call.given.text("q") or "", None, None
    if query or any(map(call.given.text, _FILTERS)):
        try:
            results = queries.search(call, query, _HITS_ON_A_PAGE)
        except InputError as error:
            problem = str(error)  # a half-typed filter is no reason to take the search box away
    return call.page(
        "search.html",
        results=results,
        problem=problem,
        sessions=_sessions_of(call, results.hits) if results else {},
        choices=filter_choices(call.workspace),
        page_size=_HITS_ON_A_PAGE,
    )


def _sessions_of(call: Call, hits: list[Hit]) -> dict[str, Session]:
    workspace = call.workspace
    rows = [row for hit in hits if hit.source and (row := session_by_id(workspace.store, hit.source, hit.id))]
    return {each.full_id: each for each in describe(workspace, rows, live_signals(workspace))} if rows else {}


def ask(call: Call) -> Response:
    return call.page("answer.html", answer=queries.answer(call))

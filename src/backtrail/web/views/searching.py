"""Search, and the answer to a question."""

from starlette.responses import Response

from backtrail.errors import InputError
from backtrail.features.browse.listing import filter_choices, sessions_by_id
from backtrail.web import queries
from backtrail.web.calls import Call

_HITS_ON_A_PAGE = 20
_FILTERS = ("project", "source", "since", "until")


def search(call: Call) -> Response:
    query, results, problem = call.given.text("q") or "", None, None
    if query or any(map(call.given.text, _FILTERS)):
        try:
            results = queries.search(call, query, _HITS_ON_A_PAGE)
        except InputError as error:
            problem = str(error)  # a half-typed filter is no reason to take the search box away
    hits = results.hits if results else []
    return call.page(
        "search.html",
        results=results,
        problem=problem,
        sessions=sessions_by_id(call.workspace, ((hit.source, hit.id) for hit in hits if hit.source)),
        choices=filter_choices(call.workspace),
        page_size=_HITS_ON_A_PAGE,
    )


def ask(call: Call) -> Response:
    return call.page("answer.html", answer=queries.answer(call))

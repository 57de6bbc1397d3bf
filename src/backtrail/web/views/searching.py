"""Search, and the answer to a question."""

from starlette.responses import Response

from backtrail.core.remotes.listing import RemoteError
from backtrail.errors import BacktrailError, InputError
from backtrail.features.browse.listing import filter_choices, sessions_by_id
from backtrail.features.search.ask.answer import write_answer
from backtrail.features.search.fixes.finder import find_fixes
from backtrail.features.search.trouble import names_trouble
from backtrail.web import queries
from backtrail.web.calls import Call
from backtrail.web.queries import Question

_HITS_ON_A_PAGE = 20
_PASTED_LINE_BREAK = " ⏎ "
_FILTERS = ("project", "branch", "source", "since", "until", "kind")


def search(call: Call) -> Response:
    given = call.given
    query = (given.text("q") or "").replace(_PASTED_LINE_BREAK, "\n")
    results, fixes, problem = None, None, None
    if query or (any(map(given.text, _FILTERS)) and not call.is_team):
        try:
            results = queries.search(call, query, _HITS_ON_A_PAGE)
            if names_trouble(query) and not (given.offset() or given.text("kind") == "note" or call.is_team):
                fixes = find_fixes(call.workspace, query, given.filters())
        except (InputError, RemoteError) as error:
            problem = str(error)  # a half-typed filter is no reason to take the search box away
    hits = results.hits if results else []
    return call.page(
        "search.html",
        results=results,
        fixes=fixes,
        problem=problem,
        sessions=sessions_by_id(call.workspace, ((hit.source, hit.id) for hit in hits if hit.source)),
        choices=filter_choices(call.workspace, given.text("project")),
        has_hub=queries.has_hub(call),
        page_size=_HITS_ON_A_PAGE,
    )


def passages(call: Call) -> Response:
    asked = call.body(Question)
    found, model = queries.passages(call, asked), queries.model(call)
    writer = model.label if model and found.retrieved else None
    return call.page("answer.html", question=asked.question, answer=found, writer=writer)


def ask(call: Call) -> Response:
    def stop_if_abandoned(_words: str) -> None:
        if call.abandoned.is_set():
            raise BacktrailError("The question was withdrawn.")

    asked = call.body(Question)
    found = queries.passages(call, asked)
    answer = write_answer(call.workspace, found, asked.question, queries.model(call), stop_if_abandoned)
    return call.page("answer.html", question=asked.question, answer=answer, writer=None)

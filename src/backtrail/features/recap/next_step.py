"""The one thing to do next, for the piece of work that a card's story is about."""

from collections.abc import Iterator, Sequence

from backtrail.base.text.prompts import is_request, request_gist
from backtrail.base.text.prose import clip, words_of
from backtrail.features.recap.evidence import Evidence
from backtrail.features.recap.shapes import Finding
from backtrail.features.recap.story import code, name_call, sentence
from backtrail.model import PlanStep, Todo

# These name no work, but they say what is left to do.
_ERRANDS = words_of("commit merge push ship")


def next_step(
    lead: Evidence, todos: Sequence[Todo], steps: Sequence[PlanStep], findings: Sequence[Finding]
) -> str | None:
    """The todos, steps and findings are those of the lead's piece of work."""
    step = next(_candidates(lead, todos, steps, findings), None)
    return step and sentence(step)


def _candidates(
    lead: Evidence, todos: Sequence[Todo], steps: Sequence[PlanStep], findings: Sequence[Finding]
) -> Iterator[str]:
    live, call, kinds = lead.session.live, lead.last_call, {finding.kind for finding in findings}
    if live and live.state == "waiting":
        yield _unblock(live.reason or "", live.detail, is_question=bool(call and call.kind == "question"))
    if live and live.state == "working":
        yield "Let it work; nothing is needed from you yet"
    if lead.question:
        yield f"Answer: {_whole_question(lead.question)}"
    if lead.ending == "limit":
        yield "Resume when the limit resets, or carry on in another agent"
    if call and call.refused and lead.is_stopped:
        yield f"Say what to do instead of {name_call(call)}"
    if "tests_failed" in kinds:
        yield "Fix the failing tests"
    yield from (clip(todo.text, 200) for todo in todos if todo.is_open)
    yield from (f"From the plan: {clip(step.text, 200)}" for step in steps if step.status == "outstanding")
    if lead.is_stopped:
        yield _carry_on(lead)
    if "uncommitted_edits" in kinds:
        yield "Review and commit the edits"


def _whole_question(question: str) -> str:
    """A long one loses its start, since it ends in what is asked."""
    return question if len(question) <= 300 else "…" + question[-300:].partition(" ")[2]


def _carry_on(lead: Evidence) -> str:
    """Only the last prompt is unfinished: what was asked before a go-ahead may be done."""
    prompt, call = lead.prompts[0].text if lead.prompts else lead.session.title, lead.last_call
    resume = "Resume and " * lead.session.resumable
    if call and call.kind == "question" and call.text and not call.status:
        step = f"{resume}answer: {clip(call.text, 200)}"
    elif is_request(prompt) or words_of(prompt) & _ERRANDS:
        step = f"{resume}finish “{request_gist(prompt, 120).rstrip('. ')}”"
    elif call and call.kind == "shell" and not call.status:
        step = f"{resume}check whether {code(call.text)} finished"
    else:
        step = f"{resume}finish its last turn"
    return step[0].upper() + step[1:]


def _unblock(reason: str, detail: str | None, *, is_question: bool) -> str:
    if reason == "plan approval":
        return "Review the plan, and approve or change it"
    if is_question or reason in ("input needed", "question"):
        return f"Answer: {clip(detail, 200)}" if detail else "Answer its question"
    return f"Approve or refuse {code(detail)}" if detail else "Answer its prompt"

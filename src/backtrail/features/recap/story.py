"""A card's words, put together from facts with no model."""

from collections.abc import Iterator, Sequence

from backtrail.base.paths import recorded_path
from backtrail.base.text.prose import clip, count, excerpt
from backtrail.features.recap.evidence import Evidence
from backtrail.features.recap.shapes import Finding, StoryLine
from backtrail.model import PlanStep, Todo, Turn

_GOAL_LENGTH = 200
_REPLY_LENGTH = 260
_NAMED_FILES = 3


def tell(lead: Evidence) -> list[StoryLine]:
    """What the goal was, and where the work stands."""
    lines = []
    goal, request = lead.row.opening or "", lead.last_request
    if goal:
        lines.append(StoryLine("Goal", excerpt(goal, _GOAL_LENGTH)))
    if request and not request.text.startswith(goal):
        lines.append(StoryLine("Last asked", excerpt(request.text, _GOAL_LENGTH)))
    if lead.last_reply:
        said = StoryLine(
            "Last reply" if lead.is_answered else "Earlier reply",
            excerpt(lead.last_reply.text, _REPLY_LENGTH),
        )
        lines.insert(len(lines) if lead.is_answered else 1, said)
    if lead.files_edited:
        lines.append(StoryLine("Edited", name_files(lead.files_edited)))
    if state := _state(lead):
        lines.append(state)
    return lines


def as_summary(story: Sequence[StoryLine]) -> str:
    return " ".join(f"{line.label}: {_sentence(line.text)}" for line in story)


def next_step(
    members: Sequence[Evidence], todos: Sequence[Todo], steps: Sequence[PlanStep], findings: Sequence[Finding]
) -> str:
    """The most pressing thing to do. `members` starts with the session that the story is about."""
    return _sentence(next(_candidates(members, todos, steps, findings)))


def name_files(paths: Sequence[str]) -> str:
    names = ", ".join(f"`{recorded_path(path).name}`" for path in paths[:_NAMED_FILES])
    return names + (
        f" and {count(len(paths) - _NAMED_FILES, 'more file')}" if len(paths) > _NAMED_FILES else ""
    )


def code(text: str) -> str:
    return "`" + clip(text.replace("`", "'"), 90) + "`"


def _sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?", "…", "。", "！", "？", "?”", ".”")) else f"{text}."


def _doing(call: Turn) -> str:
    if call.kind == "shell" and call.text:
        return f"running {code(call.text)}"
    if call.kind == "edit" and call.paths:
        return f"editing {name_files(call.paths)}"
    if call.kind == "question":
        return f"asking “{clip(call.text, 120)}”"
    return "asking for approval of its plan" if call.kind == "plan" else f"using {call.tool}"


def _state(lead: Evidence) -> StoryLine | None:
    live, call, detail = lead.session.live, lead.last_call, lead.row.ending_detail
    if live and live.state == "waiting":
        return StoryLine("Waiting", (live.reason or "input needed").capitalize())
    if live and live.state == "working":
        return StoryLine("Now", f"Still {_doing(call)}" if call and not call.status else "Working on it")
    moment = f" {'after' if call.status else 'while'} {_doing(call)}" if call else ""
    stopped = {
        "unanswered": "The last prompt got no answer",
        "open": f"The turn was cut off{moment}",
        "interrupted": f"You interrupted it{moment}",
        "limit": f"It hit a usage limit (“{clip(detail, 140)}”)" if detail else "It hit a usage limit",
        "error": f"It failed: {clip(detail, 140)}" if detail else "It failed with an error",
    }.get(lead.row.ending)
    return StoryLine("Stopped", stopped) if stopped else None


def _candidates(
    members: Sequence[Evidence], todos: Sequence[Todo], steps: Sequence[PlanStep], findings: Sequence[Finding]
) -> Iterator[str]:
    lead = members[0]
    live, kinds = lead.session.live, {finding.kind for finding in findings}
    if live and live.state == "waiting":
        yield _unblock(
            live.reason or "",
            live.detail,
            is_question=bool(lead.last_call and lead.last_call.kind == "question"),
        )
    if live and live.state == "working":
        yield "Let it work; nothing is needed from you yet"
    if lead.question:
        yield f"Answer: {clip(lead.question, 200)}"
    if lead.row.ending == "limit":
        yield "Resume when the limit resets, or carry on in another agent"
    if "tests_failed" in kinds:
        yield "Fix the failing tests"
    # Todos in progress come first, and the lead session's before the others'.
    yield from (clip(todo.text, 200) for todo in todos if todo.is_open)
    yield from (f"From the plan: {clip(step.text, 200)}" for step in steps if step.status == "outstanding")
    for member in members:
        if member.session.stopped_mid_task:
            request = (
                member.last_request.text if member is lead and member.last_request else member.session.title
            )
            verb = "Resume and finish" if member.session.resumable else "Finish"
            yield f"{verb} “{excerpt(request, 120).rstrip('.')}”"
    if "uncommitted_edits" in kinds:
        yield "Review and commit the edits"
    yield "No open work is on record"


def _unblock(reason: str, detail: str | None, *, is_question: bool) -> str:
    if reason == "plan approval":
        return "Review the plan, and approve or change it"
    if is_question or reason in ("input needed", "question"):
        return f"Answer: {clip(detail, 200)}" if detail else "Answer its question"
    return f"Approve or refuse {code(detail)}" if detail else "Answer its prompt"

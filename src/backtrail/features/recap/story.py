"""A card's words, put together from facts with no model."""

from collections.abc import Sequence

from backtrail.base.paths import recorded_path
from backtrail.base.regexes import regex
from backtrail.base.text.plans import plan_heading
from backtrail.base.text.prompts import PLAN_HANDOFF, is_request, request_gist
from backtrail.base.text.prose import SENTENCE_ENDS, clip, count
from backtrail.base.text.replies import closing_question, gist
from backtrail.base.text.subjects import LONG_SESSION, Course, choose_subject, topic_words
from backtrail.features.recap.evidence import Evidence
from backtrail.features.recap.shapes import StoryLine
from backtrail.model import Commit, Turn

_GOAL_LENGTH = 200
_REPLY_LENGTH = 260
_NAMED_FILES = 3
_NAMED_COMMITS = 2
_ASSENT = regex(r"(?i)\W*(?:y|yes|yeah|yep|yup|sure|ok|okay|no|nope|do it|go ahead|[a-e1-9])\b")


def tell(lead: Evidence) -> list[StoryLine]:
    """What the goal was, and where the work stands."""
    goal, asked = _goal(lead), _last_asked(lead)
    lines = [goal] if goal else []
    if asked and asked not in [line.text for line in lines]:
        lines.append(StoryLine("Last asked", asked))
    if lead.last_reply:
        said = StoryLine(
            "Last reply" if lead.is_answered else "Earlier reply", gist(lead.last_reply.text, _REPLY_LENGTH)
        )
        lines.insert(len(lines) if lead.is_answered else 1, said)
    if lead.files_edited:
        lines.append(StoryLine("Edited", name_files(lead.files_edited)))
    if lead.commits:
        lines.append(StoryLine("Committed", _name_commits(lead.commits)))
    if lead.pull_requests:
        lines.append(StoryLine("Pull request", _some(lead.pull_requests[::-1], 2, "other")))
    if lead.refusals and not (lead.last_call and lead.last_call.refused):
        lines.append(StoryLine("Refused", f"You refused {name_call(lead.refusals[-1])}"))
    if lead.row.host and lead.row.is_cloned_here:
        lines.append(StoryLine("Machine", f"This was on {lead.row.host}"))
    if state := _state(lead):
        lines.append(state)
    return lines


def as_summary(story: Sequence[StoryLine]) -> str:
    return " ".join(f"{line.label}: {sentence(line.text)}" for line in story)


def name_files(paths: Sequence[str]) -> str:
    names = [recorded_path(path) for path in paths]
    shown = [each.name for each in names[:_NAMED_FILES]]
    # Two files of one name are told apart by their folders.
    labels = [
        f"{each.parent.name}/{each.name}" if shown.count(each.name) > 1 else each.name for each in names
    ]
    return _some([f"`{label}`" for label in labels], _NAMED_FILES, "more file")


def name_call(call: Turn) -> str:
    """As the object of "refused"."""
    if call.kind == "plan":
        return "the plan"
    if call.kind == "edit" and call.paths:
        return f"an edit of {name_files(call.paths)}"
    if call.kind == "shell" and call.text:
        return code(call.text)
    return f"{call.tool} {code(call.text)}" if call.text else f"{call.tool}"


def code(text: str) -> str:
    return "`" + clip(text.replace("`", "'"), 90) + "`"


def sentence(text: str) -> str:
    return (
        text
        if text.removesuffix("”").removesuffix("]").endswith(SENTENCE_ENDS) and text[-2:] != "…”"
        else f"{text}."
    )


def _some(names: Sequence[str], most: int, noun: str) -> str:
    return ", ".join(names[:most]) + (f" and {count(len(names) - most, noun)}" if len(names) > most else "")


def _name_commits(commits: Sequence[Commit]) -> str:
    named = [
        f"`{commit.hash[:7]}` {clip(commit.subject, 80)}".rstrip() + " (inferred)" * (not commit.certain)
        for commit in reversed(commits)
    ]
    told = ", ".join(named[:_NAMED_COMMITS])
    # Where commits were made silently, some may have left no trace.
    least = "" if all(commit.certain for commit in commits) else "at least "
    more = len(named) - _NAMED_COMMITS
    return f"{told} and {least}{count(more, 'more commit')}" if more > 0 else told


def later_goal(course: Course) -> StoryLine | None:
    """What the session was about, where its plan or its work says so better than its first request."""
    if not course.requests:
        return None
    is_long = len(course.requests) >= LONG_SESSION
    is_vague = len(topic_words(request_gist(course.requests[0], _GOAL_LENGTH))) < 2
    heading = plan_heading(course.plan or "")
    if heading and (is_long or is_vague or course.requests[0].startswith(PLAN_HANDOFF)):
        return StoryLine("Goal", heading)
    if is_long and len(set(course.pull_requests)) == 1:
        return StoryLine("Goal", course.pull_requests[0])
    # One commit of several is part of the work, but was hardly its goal.
    if is_long and is_vague and (subject := choose_subject(course)) and not subject.request:
        return StoryLine("Worked on", subject.title)
    return None


def _goal(lead: Evidence) -> StoryLine | None:
    course = lead.course
    if (later := later_goal(course)) or not course.requests:
        return later
    first, is_long = request_gist(course.requests[0], _GOAL_LENGTH), len(course.requests) >= LONG_SESSION
    # A long session may have left its first request behind.
    lately = " ".join(turn.text[:400] for turn in (*lead.prompts[:2], lead.last_reply) if turn)
    has_drifted = is_long and len(topic_words(first) & topic_words(lately)) < 2
    return StoryLine("Began with" if has_drifted else "Goal", first)


def _last_asked(lead: Evidence) -> str | None:
    """A go-ahead comes with what it answered or followed."""
    if not lead.prompts:
        return None
    last, request = lead.prompts[0], lead.last_request
    said = request_gist(last.text, _GOAL_LENGTH)
    if len(said) < 40 and _ASSENT.match(said):
        before = lead.reply_before(last)
        if question := before and closing_question(before.text):
            return f"“{said}”, in answer to “{clip(question, _GOAL_LENGTH)}”"
    if is_request(last.text) or request is None:
        return said
    if request.text.startswith(lead.row.opening or ""):
        return f"“{said}”"
    return f"{sentence(request_gist(request.text, _GOAL_LENGTH - 40))} Then: “{said}”"


def _doing(call: Turn) -> str:
    if call.kind == "shell" and call.text:
        return f"running {code(call.text)}"
    if call.kind == "edit" and call.paths:
        return f"{'trying to edit' if call.status == 'failed' else 'editing'} {name_files(call.paths)}"
    if call.kind == "question":
        return f"asking “{clip(call.text, 120)}”"
    return "asking for approval of its plan" if call.kind == "plan" else f"using {call.tool}"


def _state(lead: Evidence) -> StoryLine | None:
    live, call, detail = lead.session.live, lead.last_call, lead.row.ending_detail
    if live and live.state == "waiting":
        return StoryLine("Waiting", (live.reason or "input needed").capitalize())
    if live and live.state == "working":
        return StoryLine("Now", f"Still {_doing(call)}" if call and not call.status else "Working on it")
    if lead.session.continued_in and lead.ending == "finished":
        return StoryLine("Continued", f"Its plan went on to session `{lead.session.continued_in[:8]}`")
    if call and call.refused:
        return StoryLine("Stopped", f"You refused {name_call(call)}")
    moment = f" {'after' if call.status == 'ok' else 'while'} {_doing(call)}" if call else ""
    stopped = {
        "unanswered": "The last prompt got no answer",
        "open": f"The turn was cut off{moment}",
        "interrupted": f"You interrupted it{moment}",
        "limit": f"It hit a usage limit (“{clip(detail, 140)}”)" if detail else "It hit a usage limit",
        "error": f"It failed: {clip(detail, 140)}" if detail else "It failed with an error",
    }.get(lead.ending)
    return StoryLine("Stopped", stopped) if stopped else None

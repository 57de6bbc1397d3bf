"""Titles that a model writes from a session's whole course."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct, field

from backtrail.base.regexes import regex
from backtrail.base.text.prose import clip, count
from backtrail.core.llm.client import Model
from backtrail.core.llm.errors import ContextTooLong, ModelError
from backtrail.core.llm.parallel import outcomes
from backtrail.core.llm.prompts import quoting
from backtrail.core.llm.schemas import object_schema
from backtrail.core.sessions.filters import Filters
from backtrail.core.sessions.lookup import visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.titles.outline import Outline
from backtrail.features.titles.tickets import with_tickets
from backtrail.sources.registry import IMPORTED
from backtrail.store.marks import generated_name_counts, save_generated_name
from backtrail.store.sessions import TITLE_LENGTH, SessionRow

_SMALLEST_SCALE = 0.25
_LABEL = regex(r"(?i)^(?:#+|(?:title|developer|agent):) ")
_SCHEMA = object_schema(title={"type": "string", "maxLength": TITLE_LENGTH + 20})
_INSTRUCTIONS = """\
You name a developer's past session with a coding agent, so that they can pick it out of a list.
Reply in JSON with a "title" of four to nine words, in the developer's language.
Name what most of the session was about and where it ended up, which is often not how it began.
Be specific: name the feature, bug or component. Keep any ticket ids. No quotes and no full stop."""


class NewTitle(Struct):
    id: str
    source: str
    title: str
    previous: str


class Retitled(Struct, kw_only=True):
    """`remaining` sessions are still due for a title."""

    titles: list[NewTitle] = field(default_factory=list)
    remaining: int


class _Reply(Struct):
    title: str


def retitle(
    workspace: Workspace,
    model: Model | None,
    *,
    limit: int | None = None,
    project: str | None = None,
    on_title: Callable[[NewTitle], None] | None = None,
) -> Retitled:
    """Each title is saved as it arrives, so another run carries on where this one stopped."""
    if limit is not None and limit < 1:
        raise InputError("limit must be above 0.")
    workspace.ensure_fresh()
    due = _due(workspace, project)
    rows, result, problem = due[:limit], Retitled(remaining=len(due)), None
    if not rows:
        return result
    if model is None:
        workspace.warn("Titles need a language model, and it is turned off. Choose one with --summarizer.")
        return result
    progress = partial(workspace.progress or (lambda *_: None), f"Naming {count(len(rows), 'session')}")
    try:
        progress(0, len(rows))
        outlines = (Outline(workspace.store, row) for row in rows)
        for outline, outcome in outcomes(partial(_write, model), outlines, model.concurrency):
            if isinstance(outcome, ModelError):
                problem = outcome
                continue
            row = outline.row
            save_generated_name(workspace.store, row.pk, outcome, row.message_count)
            result.titles.append(NewTitle(row.id, row.source, outcome, row.title))
            if on_title:
                progress(len(rows), len(rows))  # takes the bar off the line that the title goes on
                on_title(result.titles[-1])
            progress(len(result.titles), len(rows))
    except ModelError as error:
        problem = error
    finally:
        progress(len(rows), len(rows))
    if problem:
        workspace.warn(f"No new title for {count(len(rows) - len(result.titles), 'session')}. {problem}")
    result.remaining -= len(result.titles)
    return result


def _due(workspace: Workspace, project: str | None) -> list[SessionRow]:
    """Those never named come first, or a few busy sessions would use up every limited run."""
    counts = generated_name_counts(workspace.store)
    due = [
        row
        for row in visible_sessions(workspace, Filters(project=project))
        if not (row.chosen or row.user_title or row.source in IMPORTED)
        and row.message_count > counts.get(row.pk, 0)
    ]
    return sorted(due, key=lambda row: row.pk in counts)


def _write(model: Model, outline: Outline, scale: float = 1) -> str:
    messages = quoting(_INSTRUCTIONS, outline.facts(scale))
    try:
        reply = model.structured(messages, _Reply, schema=_SCHEMA, max_tokens=160, cache=False)
    except ContextTooLong:
        if scale <= _SMALLEST_SCALE:
            raise
        return _write(model, outline, scale / 2)
    words = " ".join(reply.title.replace("**", "").replace("`", "").split()).rstrip(".。")
    words = _LABEL.sub("", words)
    if words[:1] in "\"'“" and words[-1:] in "\"'”":
        words = words[1:-1].rstrip(".")
    title = with_tickets(words, outline.tickets, messages[-1].content)
    if sum(map(str.isalpha, words)) < 3 or not title:
        raise model.rubbish("no title")
    return clip(title, TITLE_LENGTH)

"""A model's words on the recap's cards. State, todos and evidence stay as they were computed."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from backtrail.base.text.prose import count
from backtrail.core.llm.errors import DefaultAbsent, ModelError
from backtrail.core.workspace import Workspace
from backtrail.features.recap.briefs import Brief, briefs_for
from backtrail.features.recap.drafting import draft_all
from backtrail.features.recap.shapes import Recap
from backtrail.store.summaries import Summary, find_summary, save_summary

if TYPE_CHECKING:
    from backtrail.core.llm.client import Model


def apply_written(workspace: Workspace, recap: Recap, model: "Model | None" = None) -> list[Brief]:
    """Put stored text on the cards that have not changed since, and return the others. Calls no model.

    Without `model`, any model's text will do, unless the settings turn models off.
    """
    if model is None and workspace.settings.summarizer == "none":
        return []
    unwritten = []
    for brief in briefs_for(workspace.store, recap.projects):
        if stored := find_summary(workspace.store, brief.key, model.label if model else None):
            _show(brief, stored)
        else:
            unwritten.append(brief)
    return unwritten


def write_cards(
    workspace: Workspace, recap: Recap, model: "Model", on_change: Callable[[], None] | None = None
) -> int:
    """Have the model write each card that has no stored text, and return how many it wrote.

    A failure leaves cards as they were, and adds one warning or, if Ollama is merely absent, `model_notice`.
    """
    briefs = apply_written(workspace, recap, model)
    written, problem = 0, None
    progress = workspace.progress or (lambda *_: None)
    label = f"Writing {count(len(briefs), 'card')}"
    try:
        progress(label, 0, len(briefs))
        for brief, outcome in draft_all(model, briefs):
            if isinstance(outcome, ModelError):
                problem = outcome
                continue
            seen = [session for each in (brief, *outcome.batch) for session in each.sessions]
            save_summary(workspace.store, brief.key, seen, outcome.text)
            _show(brief, outcome.text)
            written += 1
            progress(label, written, len(briefs))
            if on_change:
                on_change()
    except ModelError as error:
        problem = error
    finally:
        progress(label, len(briefs), len(briefs))
    if isinstance(problem, DefaultAbsent):
        recap.model_notice = f"No written summaries. {problem}"
    elif problem and written < len(briefs):
        workspace.warn(f"No written summary for {count(len(briefs) - written, 'card')}. {problem}")
        recap.warnings = list(workspace.warnings)
    return written


def _show(brief: Brief, text: Summary) -> None:
    card = brief.card
    card.summary, card.written_by = text.summary, text.written_by
    # What a running agent needs from the user is a fact, not a matter of wording.
    if text.next_step and not brief.is_under_way:
        card.next_step = text.next_step

"""Asking a model for cards' text, a batch at a time, and checking what comes back."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, json

from backtrail.base.text.prose import SENTENCE_ENDS, clip, sentences
from backtrail.base.text.subjects import topic_words
from backtrail.base.text.tokens import estimate_tokens
from backtrail.core.llm.errors import BadReply, ContextTooLong, ModelError
from backtrail.core.llm.parallel import outcomes
from backtrail.core.llm.prompts import quoting
from backtrail.core.llm.schemas import object_schema
from backtrail.features.recap.briefs import Brief
from backtrail.store.summaries import Summary

if TYPE_CHECKING:
    from backtrail.core.llm.client import Model

CARDS_IN_A_CALL = 4
# A local model on a CPU must get through one batch within `chat_timeout`.
_BATCH_TOKENS = 2400
_TOKENS_FOR_A_CARD = 300
_INSTRUCTION_TOKENS = 300
_SMALLEST_SCALE = 0.25
_SUMMARY_LENGTH = 600
_STEP_LENGTH = 200

_INSTRUCTIONS = """\
You remind a developer where they left off with their coding agents. Each numbered entry is one project.
Reply in JSON. Under each entry's number, and from that entry's facts alone, give:
- "summary": two or three plain sentences on what the work is for, what got done and where it stopped.
- "next_step": one short imperative sentence with the most useful thing to do next. Finished work has none.
Be specific, and put file names and commands in backticks. Call the developer "you", and write in their \
language. Invent nothing, and never call work finished while a test fails or a todo is open."""


# The lengths stop a small model from rambling until it is cut off.
_SUMMARY = {"type": "string", "maxLength": _SUMMARY_LENGTH}
_OPEN_SCHEMA = object_schema(summary=_SUMMARY, next_step={"type": "string", "maxLength": _STEP_LENGTH})
_FINISHED_SCHEMA = object_schema(summary=_SUMMARY)


class Draft(NamedTuple):
    """The model saw all of `batch`, so the text must be forgotten with any of it."""

    text: Summary
    batch: Sequence[Brief]


class _Text(Struct):
    summary: str
    next_step: str | None = None


def draft_all(model: "Model", briefs: Sequence[Brief]) -> Iterator[tuple[Brief, Draft | ModelError]]:
    """In batches first. A small model that spoils a batch may still manage its cards one by one."""
    if not briefs:
        return
    again: list[Brief] = []
    batches = list(_batches(briefs, model.window))
    for batch, outcome in outcomes(lambda batch: _write(model, batch), tuple(batches), model.concurrency):
        batches.remove(batch)
        if isinstance(outcome, ModelError) and not isinstance(outcome, BadReply | ContextTooLong):
            raise outcome
        for place, brief in enumerate(batch):
            text = outcome if isinstance(outcome, ModelError) else outcome[place]
            if isinstance(text, ModelError) and len(batch) > 1:
                again.append(brief)
            else:
                yield brief, text
    singles = [[brief] for brief in again + [brief for batch in batches for brief in batch]]
    for [brief], outcome in outcomes(lambda single: _write(model, single), singles, model.concurrency):
        yield brief, outcome if isinstance(outcome, ModelError) else outcome[0]


def _batches(briefs: Sequence[Brief], window: int) -> Iterator[list[Brief]]:
    room = min(_BATCH_TOKENS + CARDS_IN_A_CALL * _TOKENS_FOR_A_CARD, window - _INSTRUCTION_TOKENS)
    batch: list[Brief] = []
    used = 0
    for brief in briefs:
        size = estimate_tokens(json.encode(brief.facts()).decode()) + _TOKENS_FOR_A_CARD
        if batch and (used + size > room or len(batch) == CARDS_IN_A_CALL):
            yield batch
            batch, used = [], 0
        batch.append(brief)
        used += size
    yield batch


def _write(model: "Model", batch: Sequence[Brief], scale: float = 1) -> list[Draft | BadReply]:
    facts = {str(number): brief.facts(scale) for number, brief in enumerate(batch, 1)}
    schemas = [_OPEN_SCHEMA if brief.has_open_work else _FINISHED_SCHEMA for brief in batch]
    try:
        texts = model.structured(
            quoting(_INSTRUCTIONS, facts),
            dict[str, _Text],
            schema=object_schema(**dict(zip(facts, schemas, strict=True))),
            max_tokens=_TOKENS_FOR_A_CARD * (len(batch) + 1),
            cache=False,  # each card is stored on its own, whatever batch it came in
        )
    except ContextTooLong:
        if len(batch) > 1 or scale <= _SMALLEST_SCALE:
            raise
        return _write(model, batch, scale / 2)
    drafts: list[Draft | BadReply] = []
    for number, own in facts.items():
        text = _tidied(model, texts.get(number))
        if isinstance(text, Summary) and _is_borrowed(text, own, facts):
            text = model.rubbish("another project's facts")
        drafts.append(Draft(text, batch) if isinstance(text, Summary) else text)
    return drafts


def _is_borrowed(text: Summary, own: dict[str, Any], batch: dict[str, dict[str, Any]]) -> bool:
    """Whether it has a phrase, a file or two telling words that only another card's facts hold."""
    written, own_facts = f"{text.summary}\n{text.next_step or ''}", _quoted(own)
    others = "\n".join(map(_quoted, batch.values()))
    words = topic_words(written) & {word for line in others.split("\n") for word in topic_words(line)}
    unknown = [word for word in words if word[:5] not in own_facts.casefold()]
    return len(unknown) >= 2 or bool(_marks(written) & (_marks(others) - _marks(own_facts)))


def _quoted(facts: dict[str, Any]) -> str:
    values = (value for name, value in facts.items() if name not in ("state", "git"))
    return "\n".join(value if isinstance(value, str) else "\n".join(value) for value in values)


def _marks(text: str) -> set[str]:
    """File names and runs of four words."""
    words = re.findall(r"\w+(?:[./]\w+)*", text.casefold())
    runs = {" ".join(words[start : start + 4]) for start in range(len(words) - 3)}
    return runs | {word for word in words if "." in word}


def _tidied(model: "Model", text: _Text | None) -> Summary | BadReply:
    said = list(dict.fromkeys(sentences(text.summary)))[:3] if text else []
    if len(said) > 1 and not said[-1].rstrip("`\"')”").endswith(SENTENCE_ENDS):
        said.pop()
    summary = clip(" ".join(said), _SUMMARY_LENGTH)
    if text is None or sum(map(str.isalpha, summary)) < 10:
        return model.rubbish("no summary")
    step = clip(" ".join(sentences(text.next_step or "")), _STEP_LENGTH)
    return Summary(model.label, summary, step if any(map(str.isalpha, step)) else None)

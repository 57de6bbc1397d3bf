"""A whole analysis by sweep: extract, merge, compare, summarise."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from backtrail.base.text.prose import clip, count
from backtrail.core.llm.errors import BadReply, ContextTooLong
from backtrail.core.llm.protocol import Message
from backtrail.core.workspace import Workspace
from backtrail.features.analysis.calls import Calls
from backtrail.features.analysis.deadlines import tidy_deadlines
from backtrail.features.analysis.documents.document import Document
from backtrail.features.analysis.results import (
    Analysis,
    Deadline,
    Decision,
    DocumentSummary,
    Owner,
    summarise,
)
from backtrail.features.analysis.sweep import extraction, forms
from backtrail.features.analysis.sweep.comparing import Comparison
from backtrail.features.analysis.sweep.extraction import Extract
from backtrail.features.analysis.sweep.reading import Reader, Reading, Shortfalls, as_many_as_fit

SUMMARISE = "Summarise these findings in two or three sentences, adding nothing. Reply in JSON."
_SUMMARY_LENGTH = 480
_MOST_SUMMARISED_TOKENS = 3000


class _Summary(Struct):
    summary: str


def sweep_documents(workspace: Workspace, documents: Sequence[Document], calls: Calls) -> Analysis:
    shortfalls = Shortfalls()
    reader = Reader(calls, extraction.INSTRUCTIONS, Extract, extraction.SCHEMA)
    readings = reader.read(reader.windows(documents), shortfalls)
    items, unquoted = extraction.merge(readings)
    if unquoted:
        workspace.warn(f"Left out {count(unquoted, 'item')} that the model gave without a quote.")
    kinds = {document.id: document.kind for document in documents}
    comparison = Comparison(calls, items, kinds)
    if not shortfalls.is_model_gone:
        items = comparison.run(shortfalls)
    analysis = Analysis(
        summary="",
        documents=_summaries(documents, readings),
        decisions=[item for item in items if isinstance(item, Decision)],
        owners=[item for item in items if isinstance(item, Owner)],
        deadlines=tidy_deadlines([item for item in items if isinstance(item, Deadline)], kinds),
        contradictions=comparison.contradictions,
    )
    analysis.summary = _counted(analysis)
    if not shortfalls.is_model_gone:
        with shortfalls.noted():
            _write_summaries(calls, analysis, readings)
    analysis.mark_partial(str(shortfalls))
    return analysis


def _parts(readings: Sequence[Reading[Extract]]) -> dict[str, list[str]]:
    parts: defaultdict[str, list[str]] = defaultdict(list)
    for reading in readings:
        if summary := reading.found.summary.strip():
            parts[reading.window.document.id].append(summary)
    return {document: list(dict.fromkeys(summaries)) for document, summaries in parts.items()}


def _summaries(documents: Sequence[Document], readings: Sequence[Reading[Extract]]) -> list[DocumentSummary]:
    parts = _parts(readings)
    return [summarise(item, clip(" ".join(parts.get(item.id, [])), _SUMMARY_LENGTH)) for item in documents]


def _counted(analysis: Analysis) -> str:
    found = count(len(analysis.decisions), "decision"), count(len(analysis.contradictions), "contradiction")
    return f"{' and '.join(found)} in {count(len(analysis.documents), 'document')}."


def _write_summaries(calls: Calls, analysis: Analysis, readings: Sequence[Reading[Extract]]) -> None:
    findings = [f"{item.status}: {item.description}" for item in analysis.decisions if item.source]
    findings += [f"contradiction: {item.description}" for item in analysis.contradictions]
    if lines := findings or [document.summary for document in analysis.documents if document.summary]:
        analysis.summary = _condensed(calls, lines) or analysis.summary
    parts = _parts(readings)
    long = [item for item in analysis.documents if len(" ".join(parts.get(item.id, []))) > _SUMMARY_LENGTH]
    condensed = calls.each("Summarising", lambda document: _condensed(calls, parts[document.id]), long)
    for document, summary in condensed:
        document.summary = summary or document.summary


def _condensed(calls: Calls, lines: Sequence[str]) -> str:
    """From lines spread over the whole list, if they do not all fit."""
    room = min(_MOST_SUMMARISED_TOKENS, calls.limit // 2)
    step = -(-len(lines) // max(1, len(as_many_as_fit(lines, str, room))))
    text = "\n".join(as_many_as_fit(lines[::step], str, room))
    messages = [Message("system", SUMMARISE), Message("user", text)]
    try:
        schema = forms.record(summary=forms.text(_SUMMARY_LENGTH))
        return calls.structured(messages, _Summary, schema, min(400, calls.limit // 4)).summary.strip()
    except (BadReply, ContextTooLong):
        return ""

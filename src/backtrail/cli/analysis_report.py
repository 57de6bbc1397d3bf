"""An analysis, or what would be analysed, on the terminal."""

import sys
import textwrap
from typing import Any

import click

from backtrail.base.text.prose import clip, count
from backtrail.cli.output import print_json, style, terminal_columns
from backtrail.core.workspace import Workspace
from backtrail.features.analysis.corpus import Corpus
from backtrail.features.analysis.documents.document import Document
from backtrail.features.analysis.results import Analysis, Answer, Finding, Quotation

_STATUS_COLOURS = {"decided": "green", "reversed": "red", "pending": "yellow", "rejected": "red"}
_WIDEST = 110
_TURNS_SHOWN = 3
_SPEAKERS_SHOWN = 8


def print_documents(workspace: Workspace, corpus: Corpus, *, as_json: bool) -> None:
    if as_json:
        documents = [_as_json(document) for document in corpus.documents]
        print_json(workspace.envelope({"documents": documents, "skipped": corpus.skipped}))
        return
    for document in corpus.documents:
        date = f"{document.date or 'undated'}{' (ambiguous)' if document.date_note else ''}"
        click.echo(f"{style(document.id, dim=True)}  {date}  {style(document.name, bold=True)}")
        speakers = list(dict.fromkeys(turn.speaker for turn in document.turns if turn.speaker))
        more = f" and {len(speakers) - _SPEAKERS_SHOWN} more" if len(speakers) > _SPEAKERS_SHOWN else ""
        names = "; ".join(speakers[:_SPEAKERS_SHOWN]) + more or "no speakers named"
        size = f"{count(len(document.turns), 'turn')}, {len(document.text):,} characters"
        _say(f"{document.format}, {size}: {names}", "  ", dim=True)
        for turn in document.turns[:_TURNS_SHOWN]:
            click.echo(f"  {clip((f'{turn.speaker}: ' if turn.speaker else '') + document.words(turn), 76)}")
        click.echo()
    click.echo(f"{count(len(corpus.documents), 'document')} read. --json lists every turn.")


def _as_json(document: Document) -> dict[str, Any]:
    turns = []
    for turn in document.turns:
        mark = document.mark_at(turn.start)
        turns.append(
            {
                "speaker": turn.speaker,
                "text": document.words(turn),
                "time": mark.time,
                document.unit: mark.position,
            }
        )
    fields = ("id", "name", "date", "date_note", "kind", "origin", "format")
    return {name: getattr(document, name) for name in fields} | {"turns": turns}


def print_report(report: Analysis | Answer) -> None:
    if report.partial:
        _say(f"Partial result. {report.partial_reason}", fg="yellow")
        click.echo()
    if isinstance(report, Answer):
        _print_answer(report)
    else:
        _print_analysis(report)
    click.echo()
    _say(f"{report.model}, strategy {report.strategy}: {report.usage}", dim=True)


def _print_answer(answer: Answer) -> None:
    for line in answer.answer.split("\n"):
        _say(line)
    if answer.reasoning:
        _say(f"Reasoning: {answer.reasoning}", dim=True)
    if answer.citations:
        _heading("Sources")
    for source in answer.citations:
        _print_source(source, "  ")
    if answer.unverified_quotes:
        click.echo()
    for quote in answer.unverified_quotes:
        _print_unverified(quote, "")


def _print_analysis(analysis: Analysis) -> None:
    _say(analysis.summary)
    _heading("Decisions", analysis.decisions)
    for decision in analysis.decisions:
        label = style(f"{decision.status:8}", fg=_STATUS_COLOURS[decision.status])
        indent = " " * 12
        click.echo(f"  {label}  {_wrapped(decision.description, indent).lstrip()}")
        _print_support(decision, indent)
        if decision.reversed_by:
            _print_source(decision.reversed_by, indent, "Reversed by ")
    _heading("Contradictions", analysis.contradictions)
    for contradiction in analysis.contradictions:
        _say(contradiction.description, "  ")
        for claim in contradiction.claims:
            click.echo(f"    - {_wrapped(claim.statement, ' ' * 6).lstrip()}")
            _print_support(claim, " " * 6)
    _heading("Owners", analysis.owners)
    for owner in analysis.owners:
        _say(f"{owner.owner}: {owner.item}", "  ")
        _print_support(owner, "    ")
    _heading("Deadlines", analysis.deadlines)
    for deadline in analysis.deadlines:
        _say(f"{deadline.date}{' (superseded)' if deadline.superseded_by else ''}: {deadline.item}", "  ")
        _print_support(deadline, "    ")
        if deadline.superseded_by:
            _print_source(deadline.superseded_by, "    ", "Superseded by ")
    _heading("Documents")
    for document in analysis.documents:
        click.echo(f"  {document.date or 'undated'!s:10}  {document.name}")
        if document.summary:
            _say(document.summary, " " * 14, dim=True)


def _heading(title: str, items: list[Any] | None = None) -> None:
    click.echo(f"\n{style(title, bold=True)}{': none found' if items == [] else ''}")


def _print_support(finding: Finding, indent: str) -> None:
    if finding.source:
        _print_source(finding.source, indent)
    if finding.unverified_quote:
        _print_unverified(finding.unverified_quote, indent, finding.quote_fault)
    if finding.own_reasoning:
        _say(f"Reasoning: {finding.own_reasoning}", indent, dim=True)


def _print_source(source: Quotation, indent: str, lead: str = "") -> None:
    _say(f"{lead}“{source.excerpt}”", indent, italic=True)
    _say(f"{source.date}, {source.place}" if source.date else source.place, indent, dim=True)


def _print_unverified(quote: str, indent: str, fault: str | None = "not found") -> None:
    _say(f"Unverified, quote {fault}: {clip(quote, 400)}", indent, fg="yellow")


def _say(text: str, indent: str = "", **attributes: Any) -> None:
    wrapped = _wrapped(text, indent)
    click.echo(style(wrapped, **attributes) if attributes else wrapped)


def _wrapped(text: str, indent: str) -> str:
    """Piped text keeps each item on one line, for grep."""
    line = " ".join(text.split())
    if not sys.stdout.isatty():
        return indent + line
    width = max(len(indent) + 20, min(_WIDEST, terminal_columns()))
    return textwrap.fill(line, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)

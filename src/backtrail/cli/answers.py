"""An answer and its sources on a terminal."""

from textwrap import fill

import click

from backtrail.base.text.prose import clip
from backtrail.cli.hits import opening_command
from backtrail.cli.output import fit, style, terminal_columns, width_of
from backtrail.features.search.ask.shapes import Answer, Retrieved

_INDENT = "    "
_NARROWEST = 30


class AnswerPrinter:
    def __init__(self) -> None:
        self._has_written = False

    def write(self, piece: str) -> None:
        self._has_written = True
        click.echo(piece, nl=False)

    def finish(self, answer: Answer) -> None:
        if self._has_written:
            click.echo("\n" if answer.outcome == "answered" else " …\n")
        _print_sources(answer)


def _print_sources(answer: Answer) -> None:
    if answer.outcome == "no_evidence":
        click.echo(answer.answer)
    elif answer.outcome == "passages":
        for place, passage in enumerate(answer.citations):
            if place:
                click.echo()
            _print_source(passage, with_text=True)
    else:
        if not answer.citations:
            click.echo(style("The passages that the model was given:", dim=True))
        for passage in answer.citations or answer.retrieved:
            _print_source(passage, with_text=False)
        click.echo(style(f"Written by {answer.written_by}.", dim=True))
    for notice in answer.notices:
        click.echo(notice, err=True)


def _print_source(passage: Retrieved, *, with_text: bool) -> None:
    when = f"{passage.at.astimezone():%Y-%m-%d %H:%M}" if passage.at else None
    facts = " · ".join(filter(None, (when, passage.agent or "Note", clip(passage.project or "", 30))))
    width = max(terminal_columns(), _NARROWEST)
    title = fit(clip(passage.title, 80), max(width - width_of(facts) - 7, _NARROWEST))
    click.echo(f"[{passage.number}] {style(title, bold=True)}  {style(facts, dim=True)}")
    for said in passage.excerpt if with_text else ():
        click.echo(
            fill(
                f"{said.speaker}: {said.text}",
                width,
                initial_indent=_INDENT,
                subsequent_indent=_INDENT + "  ",
            )
        )
    click.echo(_INDENT + style(opening_command(passage), fg="cyan"))

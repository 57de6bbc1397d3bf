"""An answer and its sources on a terminal."""

import click

from backtrail.base.clock import age
from backtrail.base.text.prose import clip
from backtrail.cli.hits import opening_command
from backtrail.cli.output import style
from backtrail.features.search.ask.shapes import Answer, Retrieved

_INDENT = "    "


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
    facts = " · ".join(
        filter(None, (passage.agent or "Note", clip(passage.project or "", 40), age(passage.updated_at)))
    )
    click.echo(f"[{passage.number}] {style(clip(passage.title, 80), bold=True)}  {style(facts, dim=True)}")
    if with_text:
        for line in filter(str.strip, passage.text.split("\n")):
            click.echo(_INDENT + line)
    click.echo(_INDENT + style(opening_command(passage), fg="cyan"))

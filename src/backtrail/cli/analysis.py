"""Running an analysis for the command line, with its progress on stderr."""

import sys
import time
from collections.abc import Sequence

import click

from backtrail.cli.analysis_report import print_report
from backtrail.cli.output import fit, print_json, style, terminal_columns
from backtrail.core.llm.choose import choose_model
from backtrail.core.llm.client import Model
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.features.analysis.calls import Event, Limits
from backtrail.features.analysis.corpus import Corpus, gather
from backtrail.features.analysis.markdown import title_of, to_markdown
from backtrail.features.analysis.results import Analysis, Answer, Strategy
from backtrail.features.analysis.run import analyse
from backtrail.features.analysis.saving import save_report

_MOST_LINES = {"code": 40, "output": 12}
_LOG_EVERY_SECONDS = 10


def ask_about_paths(
    workspace: Workspace,
    paths: Sequence[str],
    question: str,
    *,
    summarizer: str | None = None,
    model: str | None = None,
    project: str | None = None,
    as_json: bool = False,
) -> None:
    corpus = gather(workspace, paths, project=project)
    chosen = choose_model(workspace, summarizer, model)
    run_and_print(workspace, corpus, chosen, question=question, layout="json" if as_json else "text")


def run_and_print(
    workspace: Workspace,
    corpus: Corpus,
    model: Model | None,
    *,
    question: str | None,
    layout: str,
    strategy: Strategy = "auto",
    limits: Limits | None = None,
    save: bool = False,
    quiet: bool = False,
) -> None:
    progress = _Progress()
    try:
        report = analyse(
            workspace,
            corpus,
            model,
            question=question,
            strategy=strategy,
            limits=limits,
            on_event=None if quiet else progress,
        )
    finally:
        progress.clear()
    if save:
        try:
            save_report(workspace, report, corpus.project_path)
        except (BacktrailError, OSError) as error:
            raise BacktrailError(
                f"The note was not saved: {error} The replies are cached, so running it again costs nothing."
            ) from error
    _print(workspace, report, layout)
    if report.note and layout != "json":
        click.echo(f"Saved as {report.note}", err=True)


def _print(workspace: Workspace, report: Analysis | Answer, layout: str) -> None:
    if layout == "json":
        print_json(report)
    elif layout == "text":
        print_report(report)
    elif layout == "markdown":
        click.echo(to_markdown(report).encode(), nl=False)
    else:
        from backtrail.core.pages.render import render_file

        page = render_file("analysis.html", home=workspace.paths.home, report=report, title=title_of(report))
        click.echo(page.encode())


class _Progress:
    """On a terminal the count is one line that redraws itself. In a log it appears now and then."""

    def __init__(self) -> None:
        self._is_drawn = False
        self._next_logged = time.monotonic() + _LOG_EVERY_SECONDS

    def __call__(self, event: Event) -> None:
        self.clear()
        used = f" ({event.usage})" if event.usage.calls or event.usage.cached_calls else ""
        width = max(20, terminal_columns() - 1)
        if event.kind == "stage":
            click.echo(style(event.text, bold=True) + style(used, dim=True), err=True)
        elif event.kind != "progress":
            self._show_block(event, width)
        elif sys.stderr.isatty():
            click.echo(fit(event.text + used, width), err=True, nl=False)
            self._is_drawn = True
        elif time.monotonic() >= self._next_logged:
            self._next_logged = time.monotonic() + _LOG_EVERY_SECONDS
            click.echo(event.text + used, err=True)

    def clear(self) -> None:
        if self._is_drawn:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._is_drawn = False

    @staticmethod
    def _show_block(event: Event, width: int) -> None:
        lines = event.text.expandtabs(4).split("\n")
        most = _MOST_LINES[event.kind]
        if len(lines) > most:
            lines = [*lines[: most - 4], f"… {len(lines) - most + 1} more lines", *lines[-3:]]
        for line in lines:
            shown = fit(line, width - 4 if sys.stderr.isatty() else 400)
            is_code = event.kind == "code"
            click.echo(
                style(f"  │ {shown}", fg="cyan") if is_code else style(f"  → {shown}", dim=True), err=True
            )

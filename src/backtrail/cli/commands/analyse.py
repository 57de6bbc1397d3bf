from functools import partial
from typing import Any

import click

from backtrail.cli import options
from backtrail.cli.model_options import model_options

_limit = partial(click.option, type=options.COUNT, metavar="N")


@click.command(
    "analyse",
    **options.examples(
        "backtrail analyse meetings/ --dry-run",
        'backtrail analyse meetings/ --ask "what was decided about the budget?"',
        "backtrail analyse kickoff.vtt --project shop --format html > report.html",
    ),
)
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False))
@click.option("--project", metavar="NAME", help="Also read this project's sessions and notes.")
@click.option(
    "--session", "sessions", multiple=True, metavar="ID", help="Also read this session. May be repeated."
)
@click.option("--ask", "question", metavar="QUESTION", help="Answer one question instead.")
@click.option("--dry-run", is_flag=True, help="Show what was read. Needs no model.")
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"], case_sensitive=False), help="How to read 03/04/2026."
)
@click.option(
    "--strategy",
    type=click.Choice(["auto", "recursive", "sweep"], case_sensitive=False),
    default="auto",
    help="recursive has the model write code; sweep suits small models.  [default: auto]",
)
@_limit(
    "--context-limit",
    type=options.OFFSET,
    help="Tokens in a request. 0 turns summarising off.  [default: 250000, or the model's window]",
)
@_limit("--max-calls", help="Budget of model calls.  [default: 2000]")
@_limit("--max-tokens", help="Budget of tokens.  [default: none]")
@_limit("--max-steps", help="Snippets of code, for recursive.  [default: 40]")
@_limit("--max-sub-calls", type=options.OFFSET, help="Calls made from that code.  [default: 500]")
@_limit(
    "--parallel",
    type=click.IntRange(1, 64),
    help="Calls at once.  [default: 1 for a local server, else 3 or 4]",
)
@click.option(
    "--format",
    "layout",
    type=click.Choice(["text", "markdown", "html"], case_sensitive=False),
    default="text",
    help="The report's format.  [default: text]",
)
@click.option("--save", is_flag=True, help="Keep the result as a note.")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
@model_options
@options.json_option
@options.verbose_option
def command(
    paths: tuple[str, ...],
    project: str | None,
    sessions: tuple[str, ...],
    question: str | None,
    dry_run: bool,
    date_order: Any,
    strategy: Any,
    layout: str,
    save: bool,
    quiet: bool,
    summarizer: str | None,
    model: str | None,
    as_json: bool,
    **limits: int | None,
) -> None:
    """Find meetings' decisions, owners, deadlines and contradictions.

    PATH is a transcript or a folder of them: text, Markdown, VTT, SRT, SBV or docx. Every quote is checked.
    """
    from backtrail.cli.analysis_report import print_documents
    from backtrail.features.analysis.corpus import gather

    if as_json and layout != "text":
        raise click.UsageError(f"--json contradicts --format {layout}. Drop one of them.")
    if dry_run and (save or layout != "text"):
        raise click.UsageError("--dry-run makes no report, so it takes neither --save nor --format.")
    with options.open_workspace() as workspace:
        corpus = gather(workspace, paths, project=project, sessions=sessions, date_order=date_order)
        if dry_run:
            print_documents(workspace, corpus, as_json=as_json)
            return
        from backtrail.cli.analysis import run_and_print
        from backtrail.core.llm.choose import choose_model
        from backtrail.features.analysis.calls import Limits

        run_and_print(
            workspace,
            corpus,
            choose_model(workspace, summarizer, model),
            question=question,
            strategy=strategy,
            limits=Limits(**{name: value for name, value in limits.items() if value is not None}),
            layout="json" if as_json else layout,
            save=save,
            quiet=quiet,
        )

import os
from typing import Any

import click

from backtrail.cli import options
from backtrail.cli.model_options import model_options, no_llm_given
from backtrail.cli.output import print_json


@click.command(
    "ask",
    **options.examples(
        'backtrail ask "what was I doing with the rates API?"',
        'backtrail ask "why did we drop Redis?" --project shop --json',
        'backtrail ask meetings/ "what was decided about the budget?"',
    ),
)
@click.argument("words", metavar="[PATH] QUESTION", nargs=-1, required=True)
@options.filter_options
@model_options
@options.json_option
@options.verbose_option
def command(
    words: tuple[str, ...],
    summarizer: str | None,
    model: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Answer a question from your history, with citations.

    With a PATH, the answer comes from the meeting transcripts there instead.
    """
    from backtrail.core.sessions.filters import Filters

    *paths, last = words
    wanted = Filters(**filters)
    about_files = _are_paths(paths, last)
    if about_files and wanted != Filters(project=wanted.project):
        raise click.UsageError("--source, --branch, --since and --until do not apply to a PATH. Drop them.")
    with options.open_workspace() as workspace:
        if about_files:
            from backtrail.cli.analysis import ask_about_paths

            ask_about_paths(
                workspace,
                paths,
                last,
                summarizer=summarizer,
                model=model,
                project=wanted.project,
                as_json=as_json,
            )
            return
        from backtrail.cli.answers import AnswerPrinter
        from backtrail.core.llm.choose import choose_model
        from backtrail.features.search.ask.answer import ask

        printer = AnswerPrinter()
        answer = ask(
            workspace,
            " ".join(words),
            choose_model(workspace, summarizer, model),
            wanted,
            mode="keyword" if no_llm_given() else "auto",
            on_text=None if as_json else printer.write,
        )
        workspace.complete = answer.complete
        if as_json:
            print_json(answer)
        else:
            printer.finish(answer)


def _are_paths(leading: list[str], last: str) -> bool:
    """A question may be typed without quotes. A path that is missing must not become a part of it."""
    if not leading:
        return False
    exist = [os.path.lexists(os.path.expanduser(word)) for word in leading]
    return all(exist) or (len(last.split()) > 1 and (len(leading) == 1 or any(exist)))

from typing import TYPE_CHECKING

import click

from backtrail.base.text.prose import clip, count
from backtrail.cli import options
from backtrail.cli.model_options import model_options
from backtrail.cli.output import print_json, style

if TYPE_CHECKING:
    from backtrail.features.titles.retitle import NewTitle


@click.command(
    "retitle", **options.examples("backtrail retitle --limit 20", "backtrail retitle --summarizer claude")
)
@click.option("-n", "--limit", type=options.COUNT, metavar="N", help="At most this many, newest first.")
@options.project_option
@model_options
@options.json_option
@options.verbose_option
def command(
    limit: int | None, project: str | None, summarizer: str | None, model: str | None, as_json: bool
) -> None:
    """Have a model name sessions from their whole course."""

    from backtrail.core.llm.choose import choose_model
    from backtrail.features.titles.retitle import retitle

    with options.open_workspace() as workspace:
        chosen = choose_model(workspace, summarizer, model)
        done = retitle(workspace, chosen, limit=limit, project=project, on_title=None if as_json else _print)
        if as_json:
            print_json(workspace.envelope(done))
        elif done.titles or done.remaining:
            rest = f" {done.remaining} to go: run it again to carry on." if done.remaining else ""
            click.echo(f"Named {count(len(done.titles), 'session')}.{rest}")
        else:
            click.echo("No session needs a new title.")


def _print(new: "NewTitle") -> None:
    click.echo(f"{new.title}  {style(f'(was: {clip(new.previous, 50)})', dim=True)}")

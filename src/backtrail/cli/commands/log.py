from typing import TYPE_CHECKING, Any

import click

from backtrail.base.text.amounts import usage_words
from backtrail.cli import options
from backtrail.cli.output import print_json, print_table, style

if TYPE_CHECKING:
    from backtrail.features.log.shapes import Day

_COLOURS = {"Committed": "green", "Pull request": "green", "Open": "yellow"}


@click.command(
    "log",
    **options.examples(
        "backtrail log --since yesterday", "backtrail log --project shop --since 1w --format markdown"
    ),
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown"], case_sensitive=False),
    default="text",
    help="Markdown can be pasted into a chat.",
)
@options.filter_options
@options.json_option
@options.verbose_option
def command(form: str, as_json: bool, **filters: Any) -> None:
    """List what was asked, committed and left open, by day."""
    from backtrail.core.sessions.filters import Filters
    from backtrail.features.log.build import log
    from backtrail.features.log.markdown import to_markdown

    with options.open_workspace() as workspace:
        found = log(workspace, Filters(**filters))
        if as_json:
            print_json(workspace.envelope(found))
        elif not found.days:
            click.echo("Nothing was done in that time. Try an earlier --since, or drop a filter.")
        elif form == "markdown":
            click.echo(to_markdown(found).encode(), nl=False)
        else:
            for number, day in enumerate(found.days):
                if number:
                    click.echo()
                _print_day(day)


def _print_day(day: "Day") -> None:
    from backtrail.features.log.markdown import entries

    click.echo(style(f"{day.date:%A} {day.date}", bold=True))
    for project in day.projects:
        name = style(" ".join(project.label.split()), fg="cyan", bold=True)
        notes = [" ".join(session.short_id for session in project.sessions)]
        notes += [usage_words(project.usage)] if project.usage else []
        branch = f" on {project.branch}" if project.branch else ""
        click.echo(f"  {name}{branch}  {style(' · '.join(notes), dim=True)}")
        lines = entries(project)
        print_table(
            [(style(f"{kind:12}", fg=_COLOURS.get(kind)), text) for kind, text in lines], indent="    "
        )

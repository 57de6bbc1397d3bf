import click

from backtrail.cli import options
from backtrail.cli.output import print_json


@click.command(
    "show",
    **options.examples(
        "backtrail show 3f2a91c4",
        "backtrail show codex:01a2 --tools --turn 40",
        "backtrail show 3f2a91c4 --format html > session.html",
    ),
)
@click.argument("session_id", metavar="ID")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "html"], case_sensitive=False),
    default="text",
    help="Export as Markdown or as one HTML file.",
)
@click.option("--tools", is_flag=True, help="Include tool calls and their output.")
@click.option("--turn", type=options.COUNT, metavar="N", help="Start at this turn.")
@click.option("--superseded", is_flag=True, help="Include turns that were rewound or rewritten away.")
@options.json_option
@options.verbose_option
def command(
    session_id: str, form: str, tools: bool, turn: int | None, superseded: bool, as_json: bool
) -> None:
    """Print one session's conversation and work items."""

    from backtrail.cli.transcript import print_transcript
    from backtrail.features.browse.reading import read_session

    with options.open_workspace() as workspace:
        session = read_session(workspace, session_id, turn, tools=tools, superseded=superseded)
        if as_json:
            print_json(workspace.envelope(session))
        elif form == "text":
            print_transcript(session, tools=tools, focus=turn)
        else:
            from backtrail.core.pages.export import to_html, to_markdown

            export = to_html if form == "html" else to_markdown
            # As bytes, so that the file is UTF-8 whatever the locale.
            click.echo(export(session, tools=tools, focus=turn).encode(), nl=False)

from typing import TYPE_CHECKING, Literal

import click

from backtrail.cli import options
from backtrail.cli.output import print_json

if TYPE_CHECKING:
    from backtrail.features.browse.exporting import Form


@click.command(
    "show",
    **options.examples(
        "backtrail show 3f2a91c4",
        "backtrail show codex:01a2 --turn 40 --around 5",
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
@click.option("--around", type=options.OFFSET, metavar="K", help="Only that turn, and K on either side.")
@click.option("--superseded", is_flag=True, help="Include turns that were rewound or rewritten away.")
@options.team_option
@options.json_option
@options.verbose_option
def command(
    session_id: str,
    form: "Form | Literal['text']",
    tools: bool,
    turn: int | None,
    around: int | None,
    superseded: bool,
    team: bool,
    as_json: bool,
) -> None:
    """Print one session's conversation and work items."""
    from backtrail.cli.transcript import print_transcript
    from backtrail.features.browse.reading import read_session

    with options.open_workspace() as workspace:
        if team:
            from backtrail.features.sync.team import for_session

            workspace = for_session(workspace, session_id)
        session = read_session(workspace, session_id, turn, tools=tools, superseded=superseded, around=around)
        if as_json:
            print_json(workspace.envelope(session))
        elif form == "text":
            print_transcript(session, tools=tools, focus=turn, is_window=around is not None)
        else:
            from backtrail.features.browse.exporting import export_session

            text = export_session(workspace, session, form, tools=tools, focus=turn, superseded=superseded)
            # As bytes, so that the file is UTF-8 whatever the locale.
            click.echo(text.encode(), nl=False)

import click

from backtrail.cli import options
from backtrail.cli.output import print_json


@click.command(
    "diff",
    **options.examples(
        "backtrail diff last",
        "backtrail diff 3f2a91c4 --stat",
        "backtrail diff 3f2a91c4 src/rates.py --turn 12",
    ),
)
@click.argument("session_id", metavar="ID")
@click.argument("path", required=False)
@click.option("--stat", is_flag=True, help="Count the changed lines of each file instead.")
@click.option("--turn", type=options.COUNT, metavar="N", help="Only this call, or what this prompt led to.")
@click.option("--no-pager", is_flag=True, help="Print straight to the terminal.")
@options.team_option
@options.json_option
@options.verbose_option
def command(
    session_id: str, path: str | None, stat: bool, turn: int | None, no_pager: bool, team: bool, as_json: bool
) -> None:
    """Show what a session and its subagents changed."""
    from backtrail.cli.changes import change_lines
    from backtrail.cli.pager import page
    from backtrail.features.changes.diff import diff

    with options.open_workspace() as workspace:
        if team:
            from backtrail.features.sync.team import for_session

            workspace = for_session(workspace, session_id)
        changes = diff(workspace, session_id, path, turn=turn)
        if as_json:
            print_json(workspace.envelope(changes))
            return
    text = "\n".join(change_lines(changes, stat=stat, narrowed=bool(path or turn)))
    (click.echo if no_pager else page)(text)

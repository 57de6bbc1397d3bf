import click

from backtrail.cli import options
from backtrail.cli.output import print_json


@click.command("unpin", **options.examples("backtrail unpin 3f2a91c4"))
@click.argument("session_id", metavar="ID")
@options.json_option
@options.verbose_option
def command(session_id: str, as_json: bool) -> None:
    """Remove a session's pin and its note."""
    from backtrail.features.upkeep.pins import is_pinned, unpin

    with options.open_workspace() as workspace:
        was_pinned = is_pinned(workspace, session_id)
        session = unpin(workspace, session_id)
        if as_json:
            print_json(session)
        elif was_pinned:
            click.echo(f"Unpinned {session.short_id}: {session.title}")
        else:
            click.echo(f"{session.short_id} was not pinned.")

import click

from backtrail.cli import options
from backtrail.cli.output import print_json


@click.command(
    "pin", **options.examples("backtrail pin 3f2a91c4", 'backtrail pin 3f2a91c4 -m "the migration plan"')
)
@click.argument("session_id", metavar="ID")
@click.option(
    "-m", "--message", "note", metavar="NOTE", help="Why it matters. An empty note removes the old one."
)
@options.json_option
@options.verbose_option
def command(session_id: str, note: str | None, as_json: bool) -> None:
    """Mark a session, and keep it whatever its age."""
    from backtrail.features.upkeep.pins import pin

    with options.open_workspace() as workspace:
        session = pin(workspace, session_id, note)
        if as_json:
            print_json(session)
        else:
            click.echo(f"Pinned {session.short_id}: {session.title}")

import click

from backtrail.cli import options
from backtrail.cli.output import print_json


@click.command("unpin", **options.examples("backtrail unpin 3f2a91c4"))
@click.argument("session_id", metavar="ID")
@options.json_option
@options.verbose_option
def command(session_id: str, as_json: bool) -> None:
    """Remove a session's pin and its note."""
    from backtrail.core.sessions.lookup import find_session
    from backtrail.features.upkeep.pins import unpin

    with options.open_workspace() as workspace:
        workspace.refresh()
        was_pinned = find_session(workspace, session_id).pinned_at is not None
        session = unpin(workspace, session_id)
        if as_json:
            print_json(session)
        elif was_pinned:
            click.echo(f"Unpinned {session.short_id}: {session.title}")
        else:
            click.echo(f"{session.short_id} was not pinned.")

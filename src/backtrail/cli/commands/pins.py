import click

from backtrail.cli import options
from backtrail.cli.output import print_json, print_sessions


@click.command("pins", **options.examples("backtrail pins", "backtrail pins --json"))
@options.json_option
@options.verbose_option
def command(as_json: bool) -> None:
    """List pinned sessions with their notes."""
    from msgspec import structs

    from backtrail.features.upkeep.pins import pinned_sessions

    with options.open_workspace() as workspace:
        pinned = pinned_sessions(workspace)
        if as_json:
            print_json(workspace.envelope(pinned))
        elif not pinned.total:
            click.echo("Nothing is pinned. `backtrail pin ID` keeps a session whatever its age.")
        else:
            print_sessions(
                [
                    structs.replace(each, title=f"{' '.join(each.pin_note.split())} · {each.title}")
                    if each.pin_note
                    else each
                    for each in pinned.sessions
                ]
            )

import click

from backtrail.cli import options
from backtrail.cli.output import print_json


@click.command(
    "rename",
    **options.examples('backtrail rename 3f2a "Rates cache, second try"', "backtrail rename 3f2a --clear"),
)
@click.argument("session_id", metavar="ID")
@click.argument("words", metavar="TITLE", nargs=-1)
@click.option("--clear", is_flag=True, help="Remove the name that you gave.")
@options.json_option
@options.verbose_option
def command(session_id: str, words: tuple[str, ...], clear: bool, as_json: bool) -> None:
    """Give a session a name that nothing overwrites."""
    from backtrail.features.titles.rename import rename

    if clear == bool(words):
        raise click.UsageError("Give either a TITLE or --clear.")
    with options.open_workspace() as workspace:
        session = rename(workspace, session_id, None if clear else " ".join(words))
        if as_json:
            print_json(session)
        else:
            click.echo(f"{session.short_id} is now “{session.title}”.")

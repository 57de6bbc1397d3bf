import click

from backtrail.base.text.prose import count
from backtrail.cli import options
from backtrail.cli.output import print_json


@click.command(
    "backup", **options.examples("backtrail backup ~/Backups/", "backtrail backup history.db --force")
)
@click.argument("path", type=click.Path())
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@options.json_option
@options.verbose_option
def command(path: str, force: bool, as_json: bool) -> None:
    """Write a consistent copy of the store.

    PATH is a file, or a folder in which a dated file is made. Use the copy by pointing BACKTRAIL_DB at it.
    """

    from backtrail.features.upkeep.backup import backup

    with options.open_workspace() as workspace:
        made = backup(workspace, path, force=force)
        if as_json:
            print_json(workspace.envelope(made))
        else:
            click.echo(f"Saved {count(made.sessions, 'session')} to {made.path} ({made.bytes / 1e6:.1f} MB).")

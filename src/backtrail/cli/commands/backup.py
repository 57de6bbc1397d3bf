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
    from msgspec import structs

    from backtrail.errors import StoreError
    from backtrail.features.upkeep.backup import backup

    with options.open_workspace() as workspace:
        workspace.store.check_version()
        try:
            workspace.refresh()
        except StoreError as error:  # on a full disk, what is stored can still be saved elsewhere
            workspace.warn(f"The newest history is not in this copy: {error}")
            workspace.complete = False
        made = backup(workspace, path, force=force)
        if as_json:
            print_json(structs.asdict(made) | {"complete": workspace.complete})
        else:
            click.echo(f"Saved {count(made.sessions, 'session')} to {made.path} ({made.bytes / 1e6:.1f} MB).")

from typing import TYPE_CHECKING

import click

from backtrail.base.clock import age
from backtrail.cli import options
from backtrail.cli.output import print_json, print_table
from backtrail.errors import BacktrailError

if TYPE_CHECKING:
    from backtrail.core.workspace import Workspace
    from backtrail.features.sync.remotes import Remotes


@click.group(
    "remote",
    epilog=options.examples("backtrail remote add devbox ssh://devbox", "backtrail remote list")["epilog"],
)
def command() -> None:
    """Connect your other machines, or a team's hub."""


@command.command(
    **options.examples(
        "backtrail remote add devbox ssh://devbox",
        "backtrail remote add hub postgresql://db.example.com/history",
    )
)
@click.argument("name")
@click.argument("url")
@click.option("--program", metavar="PATH", help="Where backtrail is on that SSH host, if not on its PATH.")
@options.json_option
@options.verbose_option
def add(name: str, url: str, program: str | None, as_json: bool) -> None:
    """Add a remote. URL is ssh://HOST or postgresql://USER@HOST/DATABASE."""
    from backtrail.core.remotes.hub import NeedsAdministrator
    from backtrail.core.remotes.hub_schema import SQL
    from backtrail.features.sync.remotes import add_remote

    with options.open_workspace() as workspace:
        try:
            added = add_remote(workspace, name, url, program=program)
        except NeedsAdministrator as error:
            click.echo(SQL, err=as_json)
            raise BacktrailError(f"{name}: {error}") from None
        _show(workspace, added, as_json)
        click.echo(
            "Nothing has left this machine yet. `backtrail sync --dry-run` shows what a sync sends. "
            "If `serve` or the hourly schedule is running, it will sync by itself.",
            err=True,
        )


@command.command("list", **options.examples("backtrail remote list --json"))
@options.json_option
@options.verbose_option
def list_(as_json: bool) -> None:
    """Show each remote, and how its last sync went."""
    from backtrail.features.sync.remotes import list_remotes

    with options.open_workspace() as workspace:
        _show(workspace, list_remotes(workspace), as_json)


@command.command(**options.examples("backtrail remote remove devbox"))
@click.argument("name")
@options.json_option
@options.verbose_option
def remove(name: str, as_json: bool) -> None:
    """Stop syncing with a remote. Nothing is deleted."""
    from backtrail.features.sync.remotes import remove_remote

    with options.open_workspace() as workspace:
        _show(workspace, remove_remote(workspace, name), as_json)


@command.command(**options.examples("backtrail remote schema | psql history"))
def schema() -> None:
    """Print the SQL that sets a hub up, for its administrator."""
    from backtrail.core.remotes.hub_schema import SQL

    click.echo(SQL, nl=False)


def _show(workspace: "Workspace", found: "Remotes", as_json: bool) -> None:
    if as_json:
        print_json(workspace.envelope(found))
    elif not found.remotes:
        click.echo("There are no remotes. `backtrail remote add NAME ssh://HOST` adds one.")
    else:
        print_table(
            [
                (
                    each.name,
                    each.url,
                    f"synced {age(each.synced_at)}" if each.synced_at else "never synced",
                    each.problem or "",
                )
                for each in found.remotes
            ]
        )

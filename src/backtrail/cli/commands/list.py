from typing import Any

import click

from backtrail.cli import options
from backtrail.cli.output import print_json, print_more, print_sessions

_DEFAULT_LIMIT = 30


@click.command(
    "list", **options.examples("backtrail list --project shop --since 2w", "backtrail list --cwd --json")
)
@click.option(
    "-n", "--limit", type=options.COUNT, metavar="N", help=f"At most this many.  [default: {_DEFAULT_LIMIT}]"
)
@options.offset_option
@options.filter_options
@options.cwd_option
@click.option("--all", "everything", is_flag=True, help="No limit, and archived and automated sessions too.")
@click.option("--set-aside", is_flag=True, help="Only those marked done or snoozed, with why and when.")
@options.team_option
@options.json_option
@options.verbose_option
def command(
    limit: int | None, offset: int, set_aside: bool, team: bool, as_json: bool, **filters: Any
) -> None:
    """List sessions from every agent, newest first."""
    if set_aside and team:
        raise click.UsageError("What teammates set aside is not shared. Drop --set-aside or --team.")
    from backtrail.core.sessions.filters import Filters
    from backtrail.core.sessions.installed import searched_folders
    from backtrail.features.browse.listing import list_sessions

    wanted = Filters(**filters)
    limit = limit or (None if wanted.everything else _DEFAULT_LIMIT)
    with options.open_workspace() as workspace:
        if set_aside:
            from backtrail.cli.set_aside import print_set_aside
            from backtrail.features.recap.set_aside import list_set_aside

            held = list_set_aside(workspace, wanted, limit=limit, offset=offset)
            if as_json:
                print_json(workspace.envelope(held))
            else:
                print_set_aside(held)
            return
        if team:
            from backtrail.features.sync.team import for_listing

            workspace = for_listing(workspace, wanted)
        found = list_sessions(workspace, wanted, limit=limit, offset=offset)
        if as_json:
            print_json(workspace.envelope(found))
        elif not found.total and team:
            click.echo("No shared sessions found. Teammates share a project with the setting `share`.")
        elif not found.total:
            click.echo("No sessions found. Searched:")
            for line in searched_folders(workspace, wanted.sources):
                click.echo(f"  {line}")
            click.echo("Drop a filter, or add --all for archived and automated sessions.")
        else:
            print_sessions(found.sessions)
            print_more(len(found.sessions), found.total)

import click

from backtrail.cli import options
from backtrail.cli.output import print_json, print_sessions

_DEFAULT_LIMIT = 30


@click.command(
    "list", **options.examples("backtrail list --project shop --since 2w", "backtrail list --cwd --json")
)
@click.option(
    "-n", "--limit", type=options.COUNT, metavar="N", help=f"At most this many.  [default: {_DEFAULT_LIMIT}]"
)
@options.offset_option
@options.source_option
@options.project_option
@options.cwd_option
@options.since_option
@options.until_option
@click.option("--all", "everything", is_flag=True, help="No limit, and archived and automated sessions too.")
@options.json_option
@options.verbose_option
def command(
    limit: int | None,
    offset: int,
    sources: tuple[str, ...],
    project: str | None,
    cwd: str | None,
    since: float | None,
    until: float | None,
    everything: bool,
    as_json: bool,
) -> None:
    """List sessions from every agent, newest first."""
    from backtrail.core.live.signals import live_signals
    from backtrail.core.sessions.describe import describe
    from backtrail.core.sessions.empty import searched_folders
    from backtrail.core.sessions.lookup import visible_sessions

    with options.open_workspace() as workspace:
        workspace.refresh()
        rows = visible_sessions(
            workspace,
            sources=sources,
            project=project,
            cwd=cwd,
            since=since,
            until=until,
            everything=everything,
        )
        page = rows[offset:][: limit or (None if everything else _DEFAULT_LIMIT)]
        sessions = describe(workspace, page, live_signals(workspace))
        if as_json:
            print_json(
                {
                    "sessions": sessions,
                    "total": len(rows),
                    "complete": workspace.complete,
                    "warnings": workspace.warnings,
                }
            )
        elif not rows:
            click.echo("No sessions found. Searched:")
            for line in searched_folders(workspace, sources):
                click.echo(f"  {line}")
            click.echo("Drop a filter, or add --all for archived and automated sessions.")
        else:
            print_sessions(sessions)
            if len(sessions) < len(rows):
                click.echo(
                    f"{len(sessions)} of {len(rows)} shown. Use --limit, --offset or --all for more.",
                    err=True,
                )

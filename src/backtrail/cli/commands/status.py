import click

from backtrail.cli import options
from backtrail.cli.output import print_json


@click.command(
    "status",
    **options.examples("backtrail status", "backtrail status --watch --notify", "backtrail status --line"),
)
@click.option("--watch", is_flag=True, help="Keep it up to date, with keys that act on a session.")
@click.option("--notify", is_flag=True, help="Watch, and notify when a session needs you.")
@click.option("--line", is_flag=True, help="Only a short count, for a tmux or shell status line.")
@options.json_option
@options.verbose_option
def command(watch: bool, notify: bool, line: bool, as_json: bool) -> None:
    """Show who needs you, and what else is running."""
    from backtrail.core.live.status import count_states, current_status, quick_status, status_line
    from backtrail.core.workspace import Workspace

    if watch or notify:
        from backtrail.cli import status_watch

        with Workspace() as workspace:
            status_watch.watch(workspace, notify=notify, line=line, as_json=as_json)
    elif line:
        # A status line has no room for progress or warnings.
        with Workspace() as workspace:
            status = quick_status(workspace)
        if as_json:
            counts = dict(count_states(status))
            print_json({"line": status_line(status), "counts": counts, "complete": workspace.complete})
        else:
            click.echo(status_line(status))
    else:
        from backtrail.cli.status_view import room, status_lines

        with options.open_workspace() as workspace:
            status = current_status(workspace)
            if as_json:
                print_json(workspace.envelope(status))
            else:
                click.echo("\n".join(status_lines(workspace, status, room().columns)))

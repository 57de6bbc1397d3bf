import sys
from typing import TYPE_CHECKING

import click

from backtrail.base.text.prose import count
from backtrail.cli import options
from backtrail.cli.output import print_json, print_table, style

if TYPE_CHECKING:
    from backtrail.features.sync.remotes import Synced


@click.command(
    "sync",
    **options.examples(
        "backtrail sync",
        "backtrail sync devbox --dry-run",
        "backtrail sync postgresql://ci@db.example.com/history",
    ),
)
@click.argument("name", required=False)
@click.option("--dry-run", is_flag=True, help="Show what would leave this machine, and send nothing.")
@click.option("--serve", is_flag=True, hidden=True, help="Answer another machine on the standard streams.")
@options.json_option
@options.verbose_option
def command(name: str | None, dry_run: bool, serve: bool, as_json: bool) -> None:
    """Exchange sessions and marks with your remotes.

    NAME is one remote, or the address of one that you have not added.
    """
    if serve:
        from backtrail.base import subprocesses
        from backtrail.features.sync import ssh_side

        ssh_side.serve(sys.stdin.buffer, subprocesses.take_stdout())
        return
    from backtrail.features.sync.remotes import sync

    with options.open_workspace() as workspace:
        report = sync(workspace, name, dry_run=dry_run)
        if as_json:
            print_json(workspace.envelope(report))
        elif not report.remotes:
            click.echo("There are no remotes. `backtrail remote add NAME ssh://HOST` adds one.")
        else:
            for result in report.remotes:
                _show(result, dry_run)
    if any(result.problem for result in report.remotes):
        sys.exit(1)


def _show(result: "Synced", dry_run: bool) -> None:
    sent, received = ("would send", "receive") if dry_run else ("sent", "received")
    if result.sent or result.received or not result.problem:
        click.echo(f"{result.name}: {sent} {count(result.sent, 'session')} and {received} {result.received}.")
    print_table(
        [
            (
                style(f"{each.source}:{each.id[:8]}", dim=True),
                " ".join((each.project or "-").split()),
                "shared with the team" if each.shared else "",
                each.title or "(only that it is forgotten)",
            )
            for each in result.sessions
        ],
        indent="  ",
    )
    if result.problem:
        click.echo(f"{result.name}: {style(result.problem, fg='red')}", err=True)

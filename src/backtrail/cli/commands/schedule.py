import os
from typing import TYPE_CHECKING

import click

from backtrail.cli import options
from backtrail.cli.output import print_json, print_table

if TYPE_CHECKING:
    from backtrail.features.upkeep.schedule.jobs import JobName, Scheduled

_DEFAULT_TIME = "08:30"


@click.command(
    "schedule",
    **options.examples(
        "backtrail schedule --hourly",
        "backtrail schedule --at 08:30 --serve",
        "backtrail schedule --uninstall --serve",
    ),
)
@click.option(
    "--at", is_flag=False, flag_value=_DEFAULT_TIME, metavar="[TIME]", help="Prepare the recap daily (08:30)."
)
@click.option("--hourly", is_flag=True, help="Save new history, and write up to 60 titles, every hour.")
@click.option("--serve", is_flag=True, help="Keep the web app and its notifications running from login.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="The port for --serve.")
@click.option("--uninstall", is_flag=True, help="Remove the jobs that are named, or else all of them.")
@options.json_option
@options.verbose_option
def command(
    at: str | None, hourly: bool, serve: bool, port: int | None, uninstall: bool, as_json: bool
) -> None:
    """Run backtrail daily, hourly or from login.

    With no option, it shows what is scheduled. It uses launchd on macOS and systemd on Linux.
    """
    from backtrail.features.upkeep.schedule import Scheduler

    if port and not serve:
        raise click.UsageError("--port goes with --serve.")
    wanted: dict[JobName, bool] = {"daily": at is not None, "hourly": hourly, "serve": serve}
    named = [name for name in wanted if wanted[name]]
    with options.open_workspace() as workspace:
        scheduler = Scheduler(workspace)
        removed = scheduler.uninstall(named or list(wanted)) if uninstall else []
        if named and not uninstall:
            scheduler.install(at=at, hourly=hourly, serve=serve, port=port)
        jobs = scheduler.status()
    if as_json:
        print_json({"jobs": jobs, "removed": removed})
        return
    if removed:
        click.echo(f"Removed: {', '.join(removed)}.")
    if jobs:
        print_table([(job.name, job.when, _state(job), f"log: {job.log}") for job in jobs])
    else:
        click.echo(
            "Nothing is scheduled. `backtrail schedule --hourly` saves history before agents delete it."
        )


def _state(job: "Scheduled") -> str:
    if not job.program or not os.path.exists(job.program):
        return "program gone"
    return "last run failed" if job.failed else "on" if job.loaded else "not loaded"

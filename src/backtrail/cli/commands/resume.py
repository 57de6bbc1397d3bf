from typing import Any

import click

from backtrail.cli import options


@click.command(
    "resume",
    **options.examples(
        "backtrail resume",
        "backtrail resume --cwd --source codex",
        "backtrail resume last",
        "backtrail resume codex:01a2 --print",
    ),
)
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--print", "only_print", is_flag=True, help="Print the command instead of running it.")
@click.option("--copy", is_flag=True, help="Copy the command instead of running it.")
@click.option("--force", is_flag=True, help="Start it even if it is still running.")
@options.in_option
@options.source_option
@options.project_option
@options.branch_option
@options.cwd_option
@options.json_option
@options.verbose_option
def command(
    session_id: str | None,
    only_print: bool,
    copy: bool,
    force: bool,
    folder: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Continue a session in its own agent and folder.

    With no ID it opens a picker, which --source, --project, --branch and --cwd narrow.
    """
    from backtrail.cli.resuming import Delivery
    from backtrail.core.sessions.filters import NO_FILTERS, Filters

    delivery = Delivery(only_print=only_print, copy=copy, as_json=as_json, force=force)
    if session_id is None:
        from backtrail.cli.picking import pick

        pick(delivery, Filters(**filters), folder)
    if Filters(**filters) != NO_FILTERS:
        raise click.UsageError("The filters only narrow the picker. Drop them, or the ID.")
    from backtrail.features.resume.resume import plan_resume

    with options.open_workspace() as workspace:
        plan = plan_resume(workspace, session_id, folder=folder)
    delivery.resume(workspace, plan)

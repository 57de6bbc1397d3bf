from typing import TYPE_CHECKING

import click

from backtrail.cli import options
from backtrail.cli.output import print_json, style

if TYPE_CHECKING:
    from backtrail.features.memory.install.agents import Change

_PARTS = {
    "server": "MCP server",
    "skill": "Skill",
    "hook": "Session-start hook",
    "allow": "Permissions",
    "status_line": "Status line",
}


@click.command(
    "install",
    **options.examples(
        "backtrail install claude --hook --allow --status-line",
        "backtrail install --all --dry-run",
        "backtrail install cursor --uninstall",
    ),
)
@click.argument("agent", required=False)
@click.option("--all", "everywhere", is_flag=True, help="Every agent that is present.")
@click.option("--hook", is_flag=True, help="Also start each session with `backtrail context`.")
@click.option("--allow", is_flag=True, help="Let the tools that only read run without a prompt.")
@click.option("--status-line", is_flag=True, help="Learn Claude Code's usage limits. Your own line stays.")
@click.option("--uninstall", is_flag=True, help="Remove all that was installed.")
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
@options.json_option
@options.verbose_option
def command(
    agent: str | None, everywhere: bool, uninstall: bool, dry_run: bool, as_json: bool, **parts: bool
) -> None:
    """Give an agent the MCP server, the skill and the hook.

    AGENT is a name that `backtrail sources` lists, such as claude-code, codex or cursor, or claude-desktop.
    """
    from backtrail.features.memory.install.agents import install

    if everywhere == (agent is not None):
        raise click.UsageError("Give either an AGENT or --all.", click.get_current_context())

    def show(change: "Change") -> None:
        if not as_json:
            _print_change(change, uninstall=uninstall)

    with options.open_workspace() as workspace:
        done = install(workspace, agent, uninstall=uninstall, dry_run=dry_run, announce=show, **parts)
    if as_json:
        print_json(done)
    elif dry_run:
        click.echo("This was a dry run: nothing was changed.")
    else:
        for change in done.changes:
            if change.backup:
                click.echo(f"Backup: {change.backup}")
        is_changed = any(change.action != "none" for change in done.changes)
        click.echo("\n".join(["Done." if is_changed else "Nothing to change.", *done.advice]))


def _print_change(change: "Change", *, uninstall: bool) -> None:
    unchanged = "not in" if uninstall else "up to date in"
    verb = {"write": "write to", "remove": "remove from", "none": unchanged}[change.action]
    click.echo(f"{style(_PARTS[change.part], bold=True)}: {verb} {change.path}")
    if change.action == "write":
        click.echo(style(f"  {change.detail}", dim=True))

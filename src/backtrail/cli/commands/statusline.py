import os
import sys

import click

from backtrail.base.log import ignoring
from backtrail.cli import options
from backtrail.errors import BacktrailError


@click.command(
    "statusline",
    **options.examples(
        "backtrail install claude-code --status-line    # has Claude Code run it",
        "backtrail statusline --pass | ~/bin/my-status-line",
    ),
)
@click.option("--pass", "passes_on", is_flag=True, help="Print the input, for a status line of your own.")
@options.verbose_option
def command(passes_on: bool) -> None:
    """Keep the usage limits that Claude Code reports."""
    content = sys.stdin.buffer.read() if sys.stdin and not sys.stdin.isatty() else b""
    if passes_on:
        with ignoring(BrokenPipeError):  # the next command need not read it
            click.echo(content, nl=False)
    from backtrail.base.paths import find_paths
    from backtrail.base.text.amounts import window_name
    from backtrail.core.live.status_line import remember_limits

    with ignoring(BacktrailError):
        limits = remember_limits(find_paths(os.environ), content)
        if limits and not passes_on:
            click.echo(
                ", ".join(
                    f"{window_name(each.window_minutes)} limit {each.used_percent:.0f}%" for each in limits
                )
            )

import click

from backtrail.cli import options


@click.command(
    "mcp", **options.examples("backtrail mcp", "backtrail install claude-code    # has the agent run it")
)
@options.verbose_option
def command() -> None:
    """Serve notes and history to an agent, over stdio."""
    from backtrail.mcp.opening import serve

    serve()

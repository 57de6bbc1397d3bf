import os

import click

from backtrail.cli import options
from backtrail.cli.output import print_json


@click.command(
    "open",
    **options.examples(
        "backtrail open --next", "backtrail open 3f2a91c4", "backtrail open 3f2a91c4 --prompt 'run the tests'"
    ),
)
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--next", "next_waiting", is_flag=True, help="Go to the next session that needs you.")
@click.option("--editor", is_flag=True, help="Open it in the editor even if it runs in a terminal.")
@click.option("--prompt", metavar="TEXT", help="Open it in VS Code with this typed in (Claude Code only).")
@options.json_option
@options.verbose_option
def command(
    session_id: str | None, next_waiting: bool, editor: bool, prompt: str | None, as_json: bool
) -> None:
    """Go to a session's tmux pane, terminal tab or editor."""
    if (session_id is not None) == next_waiting:
        raise click.UsageError("Give either a session id or --next.")
    from backtrail.cli.launching import attach, has_terminal
    from backtrail.features.resume.open import open_session
    from backtrail.features.resume.tmux import open_window

    can_attach = has_terminal() and not as_json
    with options.open_workspace() as workspace:
        opened = open_session(workspace, session_id, editor=editor, prompt=prompt, can_attach=can_attach)
    if as_json:
        print_json(opened)
    elif not opened.attach:
        click.echo(opened.message)
    elif can_attach:
        attach(opened)
    elif next_waiting and opened.via != "tmux" and open_window(opened.attach, os.environ):
        # A tmux key binding has no terminal to lend.
        verb = "Resumed" if opened.via == "resume" else "Opened"
        click.echo(f"{opened.message} {verb} it in a new tmux window.")
    else:
        verb = "Resume" if opened.via == "resume" else "Attach"
        click.echo(f"{opened.message} {verb} with: {opened.attach.command}")

import os
import sys

import click

from backtrail.base.log import ignoring
from backtrail.base.scrub import repair
from backtrail.cli import options
from backtrail.cli.output import print_json, print_warning

# Under the timeout that `install` gives the hook.
_GIVE_UP_SECONDS = 8


@click.command("context", **options.examples("backtrail context", "backtrail context --budget 1000"))
@click.option("--cwd", "folder", metavar="DIR", help="A folder of the project.  [default: this one]")
@click.option(
    "--budget",
    type=click.IntRange(300, 100_000),
    default=500,
    show_default=True,
    metavar="TOKENS",
    help="The brief's size.",
)
@options.json_option
@options.verbose_option
def command(folder: str | None, budget: int, as_json: bool) -> None:
    """Print a short brief on this project, for an agent's start.

    It prints nothing when there is nothing to say, and exits with 0 whatever goes wrong.
    """
    from backtrail.features.memory.session_start import start_quietly

    def attempt() -> None:
        try:
            _print_brief(folder, budget, as_json)
        except Exception as error:
            if as_json:
                print_json({"error": repair(str(error))})
            print_warning(f"There is no brief. {repair(str(error))}")

    worker = start_quietly(attempt)
    worker.join(_GIVE_UP_SECONDS)
    with ignoring(OSError, AttributeError):
        sys.stdout.flush()
    if worker.is_alive():  # it might yet print, even into another caller's answer
        os._exit(0)


def _print_brief(folder: str | None, budget: int, as_json: bool) -> None:

    from backtrail.base.paths import expand
    from backtrail.core.workspace import Workspace
    from backtrail.features.memory.brief import project_brief
    from backtrail.features.memory.session_start import catch_up_briefly, read_hook_input

    hook, workspace = read_hook_input(), Workspace(freshness=None)
    workspace.complete = catch_up_briefly(workspace.env)
    place = str(expand(folder or hook.folder or ".", workspace.paths.home))
    with workspace:
        brief = project_brief(workspace, place, own_id=hook.session_id, budget=budget)
    if as_json:
        print_json(workspace.envelope(brief))
    elif brief.text and hook.wants_json:
        print_json({"additional_context": brief.text})
    elif brief.text:
        click.echo(brief.text)

"""What the commands that start or copy something share."""

import os
import sys
from typing import NoReturn

import click

from backtrail.errors import BacktrailError
from backtrail.features.resume.clipboard import copy_text
from backtrail.features.resume.programs import become
from backtrail.features.resume.resume import ResumePlan


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def copy(text: str, what: str) -> None:
    route = copy_text(text, os.environ)
    click.echo(f"Asked the terminal to copy {what}." if route == "terminal" else f"Copied {what}.", err=True)


def resume(plan: ResumePlan, *, force: bool = False) -> NoReturn:
    """Check, ask where the session still runs, and become the agent. Close the workspace first."""
    if plan.running and not force:
        if not sys.stdin.isatty():
            raise BacktrailError(f"{plan.running} Add --force to start it a second time.")
        if not click.confirm(f"{plan.running}\nStart it a second time?", err=True):
            sys.exit(1)
    launch = plan.checked()
    if plan.opens_editor:
        click.echo(
            f"{plan.session.agent} cannot open a chat by its id. Pick “{plan.session.title}” in its history.",
            err=True,
        )
    become(launch, os.environ)

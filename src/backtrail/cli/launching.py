"""What the commands that start or copy something share."""

import os
import sys
from typing import NoReturn

import click

from backtrail.cli.output import print_warning
from backtrail.core.live.queue import note_carried_on
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.features.resume.clipboard import copy_text
from backtrail.features.resume.open import Opened
from backtrail.features.resume.programs import become
from backtrail.features.resume.resume import ResumePlan
from backtrail.model import Launch, Session


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def copy(text: str, what: str) -> None:
    route = copy_text(text, os.environ)
    click.echo(f"Asked the terminal to copy {what}." if route == "terminal" else f"Copied {what}.", err=True)


def resume(workspace: Workspace, plan: ResumePlan, *, force: bool = False) -> NoReturn:
    """Check, ask where the session still runs, and become the agent."""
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
    if plan.moved:
        print_warning(plan.moved)
    carry_on(workspace, plan.session, launch)


def carry_on(workspace: Workspace, session: Session, launch: Launch) -> NoReturn:
    """Take the session off the queue, and become the agent that continues its work."""
    with workspace:
        note_carried_on(workspace, session)
    become(launch, os.environ)


def attach(opened: Opened) -> NoReturn:
    assert opened.attach
    become(opened.attach, opened.environment(os.environ))

"""`resume` with no id: run the picker, and then act on what was picked."""

import gc
import os
import sys
from typing import TYPE_CHECKING, NoReturn

import click
from msgspec import structs

from backtrail.base.paths import expand
from backtrail.cli.output import print_warning
from backtrail.cli.resuming import Delivery
from backtrail.core.sessions.filters import Filters
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.tui.indexer import IndexerProcess

if TYPE_CHECKING:
    from backtrail.tui.browser import Outcome


def pick(delivery: Delivery, filters: Filters, start_in: str | None) -> NoReturn:
    # Bad settings and options are refused before the screen is taken over.
    workspace = Workspace()
    for name in filters.sources:
        workspace.sources.require(name)
    if not (os.isatty(0) and os.isatty(2)) or os.environ.get("TERM") == "dumb":
        raise InputError(
            "The picker needs a terminal. Name a session instead, as in `backtrail resume ID`: "
            "`backtrail list` and `backtrail search` show the ids."
        )
    indexer = IndexerProcess(workspace.env)
    # Importing makes many objects and next to no garbage.
    gc.disable()
    from backtrail.features.resume.entries import View
    from backtrail.tui.picker import Picker, run_on_terminal

    gc.freeze()
    gc.enable()
    folder = str(expand(filters.cwd, workspace.paths.home)) if filters.cwd else None
    verb = "resume" if delivery.starts else "copy" if delivery.copy else "print"
    picker = Picker(
        workspace.env,
        indexer,
        View(filters=structs.replace(filters, cwd=folder)),
        verb,
        delivery.force,
        start_in,
    )
    outcome = run_on_terminal(picker)
    for warning in picker.warnings:
        print_warning(warning)
    if outcome:
        workspace.complete = not picker.is_reading
        _act_on(workspace, outcome, delivery)
    sys.stdout.flush()
    # A thread may still be loading the model, which would abort an orderly exit or hold it up.
    os._exit(picker.return_code or 0)


def _act_on(workspace: Workspace, outcome: "Outcome", delivery: Delivery) -> None:
    from backtrail.cli import launching
    from backtrail.features.resume.handoff import Handoff
    from backtrail.features.resume.resume import ResumePlan

    if isinstance(outcome, ResumePlan):
        # The picker has already asked about a session that is running.
        structs.replace(delivery, force=True).resume(workspace, outcome)
    elif isinstance(outcome, Handoff):
        if outcome.moved:
            print_warning(outcome.moved)
        if delivery.starts or not outcome.launch:
            launching.carry_on(workspace, outcome.session, outcome.checked())
        delivery.report(workspace, outcome.launch, outcome.problems)
    elif outcome.attach:
        launching.attach(outcome)
    else:
        click.echo(outcome.message)

"""`status --watch`: a pane with keys on a terminal, and a report at each change anywhere else."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import click
from msgspec import json

from backtrail.cli.output import print_warning
from backtrail.cli.status_view import room, status_lines
from backtrail.core.live.notify import Notifier
from backtrail.core.live.status import status_line
from backtrail.core.live.watch import POLL_SECONDS, Watcher
from backtrail.core.workspace import Workspace
from backtrail.model import Status


def watch(workspace: Workspace, *, notify: bool, line: bool, as_json: bool) -> None:
    watcher = Watcher(workspace)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Notifier(workspace) as notifier:
        looks = _looks(watcher, notifier if notify else None)
        if sys.stdout.isatty() and not line and not as_json:
            from backtrail.cli.status_pane import run_pane

            run_pane(workspace, watcher, looks)
        else:
            _print_changes(workspace, looks, line=line, as_json=as_json)


def _looks(watcher: Watcher, notifier: Notifier | None) -> Iterator[Status]:
    """The status at each poll, once its notifications are sent."""
    while True:
        change = watcher.poll()
        for notice in change.notices if change else ():
            if notifier and not notifier.send(notice):
                click.echo("\a", err=True, nl=False)
        assert watcher.status
        yield watcher.status


def _print_changes(workspace: Workspace, looks: Iterator[Status], *, line: bool, as_json: bool) -> None:
    before, shown, warned = None, None, 0
    for status in looks:
        text = _report(workspace, status, line=line, as_json=as_json) if status != before else shown
        for warning in workspace.warnings[warned:]:
            print_warning(warning)
        if text != shown:
            click.echo(text)
        before, shown, warned = status, text, len(workspace.warnings)
        time.sleep(POLL_SECONDS)


def _report(workspace: Workspace, status: Status, *, line: bool, as_json: bool) -> str:
    if as_json:
        return json.encode(workspace.envelope(status)).decode()
    return status_line(status) if line else "\n".join(status_lines(workspace, status, room().columns)) + "\n"

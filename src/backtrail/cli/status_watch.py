"""`status --watch`: redrawn in place on a terminal, and printed at each change anywhere else."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click
from msgspec import json

from backtrail.cli.output import fit, print_warning, style
from backtrail.cli.status_view import room, status_lines, summary
from backtrail.core.live.notify import Notifier
from backtrail.core.live.watch import POLL_SECONDS, Watcher
from backtrail.core.workspace import Workspace
from backtrail.model import Status

# The alternate screen, with no cursor and no wrapping.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"
_HOME, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"
_MOST_WARNINGS = 2


def watch(workspace: Workspace, *, notify: bool, line: bool, as_json: bool) -> None:
    is_screen = sys.stdout.isatty() and not line and not as_json
    watcher, warned = Watcher(workspace), 0
    shown: str | None = None
    text: str | None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Notifier(workspace) as notifier, _screen(is_screen):
        while True:
            change = watcher.poll()
            for notice in change.notices if change and notify else ():
                if not notifier.send(notice):
                    click.echo("\a", err=True, nl=False)
            assert watcher.status
            if is_screen:
                text = _frame(watcher.status, workspace.warnings)
            else:
                text = _report(workspace, watcher.status, line=line, as_json=as_json) if change else shown
                for warning in workspace.warnings[warned:]:
                    print_warning(warning)
                warned = len(workspace.warnings)
            if text != shown:
                click.echo(shown := text, nl=not is_screen)
            time.sleep(POLL_SECONDS)


def _report(workspace: Workspace, status: Status, *, line: bool, as_json: bool) -> str:
    if as_json:
        return json.encode(workspace.envelope(status)).decode()
    return summary(status) if line else "\n".join(status_lines(status, room().columns)) + "\n"


def _frame(status: Status, warnings: list[str]) -> str:
    width, height = room()
    footer = [style(fit(warning, width), fg="yellow") for warning in warnings[-_MOST_WARNINGS:]]
    lines = status_lines(status, width)
    space = max(1, height - len(footer) - 1)
    more = f"{len(lines) - space} more lines do not fit. " if len(lines) > space else ""
    footer.append(style(f"{more}Ctrl-C stops watching.", dim=True))
    padded = [*lines, *[""] * space][:space]
    return _HOME + "\n".join(_CLEAR_LINE + line for line in padded + footer) + _CLEAR_BELOW


@contextmanager
def _screen(wanted: bool) -> Iterator[None]:
    click.echo(_ENTER * wanted, nl=False)
    try:
        yield
    finally:
        click.echo(_LEAVE * wanted, nl=False)

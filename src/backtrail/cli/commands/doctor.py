import sys
import textwrap
from collections import Counter

import click

from backtrail.base.text.prose import count
from backtrail.cli import options
from backtrail.cli.output import print_json, style, terminal_columns
from backtrail.cli.progress import ProgressBar
from backtrail.model import Check

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}
_LEAST_TEXT_WIDTH = 40


@click.command(
    "doctor",
    **options.examples("backtrail doctor", "backtrail doctor --source codex", "backtrail doctor --repair"),
)
@options.source_option
@click.option("--repair", is_flag=True, help="Rebuild the indexes, and salvage a damaged store.")
@options.json_option
@options.verbose_option
def command(sources: tuple[str, ...], repair: bool, as_json: bool) -> int:
    """Find out what is wrong, and how to fix it.

    It checks the settings, the store, every source, the models and the schedule. It exits with 1 if a
    check fails.
    """
    from backtrail.features.doctor import diagnose

    bar = ProgressBar()
    try:
        checks = diagnose(only=sources, repair=repair, progress=bar)
    finally:
        bar.clear()
    totals = Counter(check.status for check in checks)
    if as_json:
        print_json({"checks": checks, "ok": not totals["fail"]})
    else:
        _print_checks(checks)
        click.echo(
            f"\n{totals['ok']} ok, {count(totals['warn'], 'warning')}, {count(totals['fail'], 'failure')}."
        )
    return 1 if totals["fail"] else 0


def _print_checks(checks: list[Check]) -> None:
    width = max(len(check.name) for check in checks)
    margin = len("fail  ") + width + 2
    room = max(terminal_columns() - margin, _LEAST_TEXT_WIDTH) if sys.stdout.isatty() else 10**6
    for check in checks:
        lines = [
            line
            for text in (check.detail, *([f"Fix: {check.fix}"] if check.fix else []))
            for line in textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
        ]
        status = style(f"{check.status:4}", fg=_COLOURS[check.status])
        click.echo(f"{status}  {check.name:{width}}  " + f"\n{' ' * margin}".join(lines))

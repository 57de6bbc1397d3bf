"""Options that several commands share, and the workspace that each command runs in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from backtrail.base.clock import parse_moment
from backtrail.cli.output import print_warning
from backtrail.cli.progress import ProgressBar

if TYPE_CHECKING:
    from backtrail.core.workspace import Workspace


def _at_least(least: int) -> Callable[[str], int]:
    def number(typed: str) -> int:
        # Larger numbers overflow SQLite's integers, and nobody means them.
        if not str(typed).strip().isdecimal() or not least <= int(typed) <= 10**9:
            raise click.BadParameter(f"{typed!r} is not a whole number from {least} to a billion.")
        return int(typed)

    return number


COUNT = _at_least(1)
OFFSET = _at_least(0)


def _log_steps(_context: click.Context, _parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        import logging

        logging.basicConfig(format="%(relativeCreated)6.0f ms  %(message)s")
        logging.getLogger("backtrail").setLevel(logging.INFO)


def _moment(_context: click.Context, parameter: click.Parameter, typed: str | None) -> float | None:
    return None if typed is None else parse_moment(typed, end_of_day=parameter.name == "until")


def _source_names(
    _context: click.Context, _parameter: click.Parameter, typed: tuple[str, ...]
) -> tuple[str, ...]:
    if not typed:
        return ()
    from backtrail.core.sessions.filters import source_name

    return tuple(map(source_name, typed))


verbose_option = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    is_eager=True,
    callback=_log_steps,
    help="Log steps and timings.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
source_option = click.option(
    "--source",
    "sources",
    multiple=True,
    callback=_source_names,
    metavar="NAME",
    help="Only this agent. May be repeated.",
)
branch_option = click.option("--branch", metavar="NAME", help="Only sessions on this git branch.")
in_option = click.option("--in", "folder", metavar="DIR", help="Start in this folder instead of its own.")
team_option = click.option("--team", is_flag=True, help="Among the sessions that teammates share on the hub.")
offset_option = click.option("--offset", type=OFFSET, default=0, metavar="N", help="Skip this many.")
project_option = click.option("--project", metavar="NAME", help="Only this project, by name or path.")
cwd_option = click.option(
    "--cwd",
    is_flag=False,
    flag_value=".",
    metavar="[DIR]",
    help="Only sessions started in this folder or below.",
)
since_option = click.option(
    "--since", callback=_moment, metavar="WHEN", help="From this date or age (2026-03-01, 3d, 2w)."
)
until_option = click.option(
    "--until", callback=_moment, metavar="WHEN", help="Up to and including this date or age."
)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """The filters that listing, searching, asking and blaming share. Each is named as in `Filters`."""
    return project_option(branch_option(source_option(since_option(until_option(command)))))


def examples(*lines: str) -> dict[str, Any]:
    """Arguments for `click.command` that end its help with examples."""
    return {"epilog": "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)}


@contextmanager
def open_workspace(env: dict[str, str] | None = None) -> Iterator["Workspace"]:
    """Shows progress while the work runs, and its warnings afterwards."""
    from backtrail.core.workspace import Workspace

    with Workspace(env) as workspace:
        workspace.progress = bar = ProgressBar()
        try:
            yield workspace
        finally:
            bar.clear()
            for warning in workspace.warnings:
                print_warning(warning)
            if not workspace.complete:
                print_warning("Some sessions are not read yet. `backtrail index` catches up.")

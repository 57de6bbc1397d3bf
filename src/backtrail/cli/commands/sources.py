from pathlib import Path
from typing import TYPE_CHECKING

import click

from backtrail.base.paths import shorten_home
from backtrail.cli import options
from backtrail.cli.output import print_json, print_table, style

if TYPE_CHECKING:
    from backtrail.core.sessions.installed import InstalledSource


@click.command("sources", **options.examples("backtrail sources", "backtrail sources --json"))
@options.json_option
@options.verbose_option
def command(as_json: bool) -> None:
    """List the agents that can be read, and their folders."""
    from backtrail.core.sessions.installed import installed_sources

    with options.open_workspace() as workspace:
        sources = installed_sources(workspace)
        if as_json:
            print_json(workspace.envelope({"sources": sources}))
        else:
            print_table([row for source in sources for row in _rows(source, workspace.paths.home)])


def _rows(source: "InstalledSource", home: Path) -> list[tuple[str, ...]]:
    present = [folder for folder in source.folders if folder.exists]
    if source.problem:
        state, places = style("broken", fg="red"), [source.problem]
    elif not source.enabled:
        state, places = style("off", dim=True), ["not in the `sources` setting"]
    else:
        state = style("found", fg="green") if present else style("not found", dim=True)
        places = [
            shorten_home(folder.path, home) + (f" on {folder.host}" if folder.host else "")
            for folder in present or source.folders[:1]
        ]
    first, *others = places or ["no folder"]
    return [(source.name, source.label, state, first), *(("", "", "", place) for place in others)]

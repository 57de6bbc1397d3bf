import sys
from typing import TYPE_CHECKING, Any

import click

from backtrail.base.clock import age
from backtrail.base.text.prose import count
from backtrail.cli import options
from backtrail.cli.output import print_json, print_sessions, print_table, style

if TYPE_CHECKING:
    from backtrail.features.search.blame import BlamedSession, Edit

_MOST_PROMPTS = 5
_SHELL_HINT = (
    "Changes by shell commands are not seen:\n  try `backtrail search --in commands` with the file's name."
)
_NO_SESSION = {
    "path": f"No session edited {{}}. {_SHELL_HINT}",
    "line": f"No session is known to have written {{}}. {_SHELL_HINT}",
    "commit": "No session is known to have made the commit {}, or to have written its lines.",
}


@click.command(
    "blame",
    **options.examples(
        "backtrail blame src/rates.py:42", "backtrail blame 9c95280", "backtrail blame . --since 2w --json"
    ),
)
@click.argument("path", metavar="PATH[:LINE]|HASH")
@click.option(
    "-n",
    "--limit",
    type=options.COUNT,
    default=30,
    metavar="N",
    help="At most this many sessions.  [default: 30]",
)
@options.offset_option
@options.filter_options
@options.team_option
@options.json_option
@options.verbose_option
def command(path: str, limit: int, offset: int, team: bool, as_json: bool, **filters: Any) -> None:
    """Find the sessions and prompts behind a file, line or commit."""
    from backtrail.core.sessions.filters import Filters
    from backtrail.features.search.blame import blame

    with options.open_workspace() as workspace:
        if team:
            from backtrail.features.sync.team import for_blame

            workspace = for_blame(workspace, path, Filters(**filters))
        found = blame(workspace, path, Filters(**filters), limit=limit, offset=offset)
        if as_json:
            print_json(workspace.envelope(found))
            return
        for number, session in enumerate(found.sessions):
            if number:
                click.echo()
            _show(session)
        if not found.total:
            click.echo(_NO_SESSION[found.of].format(workspace.clean.path(path)))
        elif len(found.sessions) < found.total:
            click.echo(
                f"{len(found.sessions)} of {found.total} shown. Use --limit or --offset for more.", err=True
            )


def _show(session: "BlamedSession") -> None:
    from backtrail.cli.changes import commit_line

    by_prompt: dict[int | None, list[Edit]] = {}
    for edit in session.edits:
        by_prompt.setdefault(edit.prompt_turn, []).append(edit)
    groups = list(by_prompt.values())
    shown = groups[:_MOST_PROMPTS] if sys.stdout.isatty() else groups
    print_sessions([session])
    rows = [_row(session, edits) for edits in shown]
    if session.commit:
        click.echo(f"  {commit_line(session.commit)}")
        if session.prompt_turn not in by_prompt:
            turn = style(f"turn {session.prompt_turn or session.turn}", dim=True)
            rows.insert(0, (turn, age(session.commit.at), "", session.prompt or "(no prompt)"))
    elif not session.certain:
        click.echo(style("  It did not make the commit, but wrote lines that are in it.", dim=True))
    print_table(rows, indent="  ")
    if len(shown) < len(groups):
        click.echo(
            style(f"  and {count(len(groups) - len(shown), 'earlier prompt')}: --json has all", dim=True)
        )


def _row(session: "BlamedSession", edits: list["Edit"]) -> tuple[str, ...]:
    from backtrail.core.sessions.changes import relative_path

    last, paths = edits[0], {edit.path for edit in edits}
    name = " ".join(relative_path(relative_path(last.path, session.cwd), session.project_path).split())
    files = name if len(paths) == 1 else count(len(paths), "file")
    return (
        style(f"turn {last.prompt_turn or last.turn}", dim=True),
        age(last.at),
        style(files, fg="cyan"),
        last.prompt or "(no prompt)",
    )

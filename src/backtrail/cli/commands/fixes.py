import io
import sys
from typing import Any

import click

from backtrail.cli import options
from backtrail.cli.output import print_json
from backtrail.cli.pasted import PastedWordsCommand


@click.command(
    "fixes",
    cls=PastedWordsCommand,
    **options.examples(
        "backtrail fixes 'fatal: Not possible to fast-forward, aborting.'",
        "npm test 2>&1 | backtrail fixes -",
        "backtrail fixes --project shop '-bash: pnpm: command not found'",
    ),
)
@click.argument("words", metavar="ERROR", nargs=-1)
@click.option(
    "-n", "--limit", type=options.COUNT, default=3, metavar="N", help="At most this many.  [default: 3]"
)
@options.filter_options
@options.json_option
@options.verbose_option
def command(words: tuple[str, ...], limit: int, as_json: bool, **filters: Any) -> None:
    """Show what fixed an error when you met it before.

    Paste the error, or pipe it in. Its paths, numbers and hashes need not be the same as then.
    """
    from backtrail.core.sessions.filters import Filters
    from backtrail.features.search.fixes.finder import MAX_ERROR_CHARACTERS, find_fixes

    error = " ".join(words)
    if error == "-" or not (words or sys.stdin.isatty()):
        error = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "replace").read(MAX_ERROR_CHARACTERS + 1)
    with options.open_workspace() as workspace:
        found = find_fixes(workspace, error, Filters(**filters), limit=limit)
        workspace.complete = found.complete
        if as_json:
            print_json(workspace.envelope(found))
        else:
            from backtrail.cli.fixes import print_fixes

            print_fixes(found)

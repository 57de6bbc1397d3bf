import sys
from typing import TYPE_CHECKING

import click

from backtrail.base.text.prose import count
from backtrail.cli import options
from backtrail.cli.output import print_json, print_table, style

if TYPE_CHECKING:
    from backtrail.features.upkeep.prune import Verdict


@click.command("prune", **options.examples("backtrail prune --dry-run", "backtrail prune --yes"))
@click.option("--dry-run", is_flag=True, help="Show every session's verdict, and drop nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before dropping the only copy of a session.")
@options.json_option
@options.verbose_option
def command(dry_run: bool, yes: bool, as_json: bool) -> None:
    """Drop old sessions, and those of deleted projects.

    The first rule that fits decides: pinned, keep; has an open todo, keep; project directory gone, drop;
    active within max_age_days, keep; otherwise drop. In a script without --yes, an only copy goes by age
    alone.
    """
    from backtrail.features.upkeep.prune import prune

    with options.open_workspace() as workspace:
        can_ask = sys.stdin and sys.stdin.isatty()
        confirm = (lambda verdicts: yes or _ask(verdicts)) if yes or can_ask else None
        result = prune(workspace, dry_run=dry_run, confirm=confirm)
        doomed = [verdict for verdict in result.verdicts if not verdict.keep]
        if as_json:
            print_json(workspace.envelope(result))
        elif dry_run:
            _print_verdicts(sorted(result.verdicts, key=lambda verdict: not verdict.keep))
            click.echo(f"Would drop {len(doomed)} of {count(len(result.verdicts), 'session')}.")
        else:
            _print_verdicts(doomed if result.dropped else [])
            click.echo(f"Dropped {result.dropped} of {count(len(result.verdicts), 'session')}.")


def _print_verdicts(verdicts: list["Verdict"]) -> None:
    print_table(
        [
            (
                "keep" if each.keep else style("drop", fg="red"),
                style(each.id, dim=True),
                each.reason + (", only copy" if each.only_copy and not each.keep else ""),
                f"{' '.join((each.project or '-').split())}: {each.title}",
            )
            for each in verdicts
        ]
    )


def _ask(verdicts: list["Verdict"]) -> bool:
    lost = [verdict for verdict in verdicts if verdict.only_copy and not verdict.keep]
    if not lost:
        return True
    for verdict in lost:
        click.echo(f"  {verdict.id}  {verdict.title}", err=True)
    return click.confirm(f"This drops the only copy of {count(len(lost), 'session')}. Go on?", err=True)

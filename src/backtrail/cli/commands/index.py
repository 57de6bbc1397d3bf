from functools import partial
from typing import TYPE_CHECKING

import click

from backtrail.base.text.prose import count
from backtrail.cli import options
from backtrail.cli.output import print_json

if TYPE_CHECKING:
    from backtrail.core.workspace import Workspace


@click.command(
    "index", **options.examples("backtrail index", "backtrail index --no-embed", "backtrail index --full")
)
@click.option(
    "--full", is_flag=True, help="Read every transcript again from its start. Nothing stored is lost."
)
@click.option(
    "--no-embed", "--no-llm", is_flag=True, help="Index words only: use no model and download nothing."
)
@click.option(
    "--background", is_flag=True, help="Use one core at low priority, and stop embedding on battery."
)
@click.option("--confirm-redact", is_flag=True, help="Apply a redact pattern that was refused.")
@options.json_option
@options.verbose_option
def command(full: bool, no_embed: bool, background: bool, confirm_redact: bool, as_json: bool) -> None:
    """Read all history now, and make it searchable.

    The first run downloads the embedding model. Embedding can be interrupted: the next run carries on.
    """
    from backtrail.features.search.indexer import only_one, step_aside

    with options.open_workspace() as workspace:
        if confirm_redact:
            workspace.confirm_patterns()
        if not background:
            _index(workspace, full=full, embed=not no_embed, background=False, as_json=as_json)
            return
        with only_one(workspace) as is_alone:
            if not is_alone:
                raise click.ClickException("An index is already running in the background. Let it finish.")
            step_aside()
            _index(workspace, full=full, embed=not no_embed, background=True, as_json=as_json)


def _index(workspace: "Workspace", *, full: bool, embed: bool, background: bool, as_json: bool) -> None:
    from backtrail.features.search.indexer import embed_all, embedded
    from backtrail.features.upkeep.routine import index_now

    say = partial(click.echo, err=True)
    done = index_now(workspace, full=full, say=say)
    if not as_json:
        click.echo(f"{count(done.sessions, 'session')} stored, {done.changed} read just now.")
    covered = embed_all(workspace, say, spare_battery=background) if embed else embedded(workspace)
    if as_json:
        print_json(workspace.envelope(done) | {"vectors": covered})
    elif embed and covered.embedded:
        click.echo(f"{covered.embedded} of {count(covered.total, 'chunk')} can be found by meaning.")

from typing import TYPE_CHECKING

import click

from backtrail.base.text.prose import count
from backtrail.cli import options
from backtrail.cli.output import print_json

if TYPE_CHECKING:
    from backtrail.core.workspace import Workspace
    from backtrail.features.search.vectors import Coverage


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
@options.json_option
@options.verbose_option
def command(full: bool, no_embed: bool, background: bool, as_json: bool) -> None:
    """Read all history now, and make it searchable.

    The first run downloads the embedding model. Embedding can be interrupted: the next run carries on.
    """
    from backtrail.features.search.background import only_one, step_aside

    with options.open_workspace() as workspace:
        if not background:
            _index(workspace, full=full, embed=not no_embed, background=False, as_json=as_json)
            return
        with only_one(workspace) as is_alone:
            if not is_alone:
                raise click.ClickException("An index is already running in the background. Let it finish.")
            step_aside()
            _index(workspace, full=full, embed=not no_embed, background=True, as_json=as_json)


def _index(workspace: "Workspace", *, full: bool, embed: bool, background: bool, as_json: bool) -> None:
    from backtrail.core.ingest.refresh import RefreshOptions
    from backtrail.features.search.indexing import catch_up
    from backtrail.features.search.vectors import coverage
    from backtrail.features.upkeep.routine import auto_prune
    from backtrail.store.sessions import count_sessions

    report = workspace.refresh(RefreshOptions(full=full, wait=None))
    for line in auto_prune(workspace):
        click.echo(line, err=True)
    workspace.complete = catch_up(workspace, wait=None) and report.complete
    sessions = count_sessions(workspace.store)
    if not as_json:
        click.echo(f"{count(sessions, 'session')} stored, {report.changed} read just now.")
    covered = (
        _embed(workspace, background) if embed else coverage(workspace.store, workspace.settings.embed_model)
    )
    if as_json:
        print_json(
            {
                "sessions": sessions,
                "changed": report.changed,
                "vectors": covered,
                "warnings": workspace.warnings,
                "complete": workspace.complete,
            }
        )
    elif embed and covered.embedded:
        click.echo(f"{covered.embedded} of {count(covered.total, 'chunk')} can be found by meaning.")


def _embed(workspace: "Workspace", background: bool) -> "Coverage":
    from backtrail.features.search.background import on_battery
    from backtrail.features.search.embedding.base import EmbeddingUnavailable
    from backtrail.features.search.embedding.choose import missing_model, needs_download
    from backtrail.features.search.vectors import coverage, fetch_model, fill_vectors

    try:
        fetch_model(workspace, lambda line: click.echo(line, err=True))
    except EmbeddingUnavailable as error:
        workspace.warn(str(error))
    else:
        if not needs_download(workspace):
            return fill_vectors(workspace, wait=None, should_stop=lambda: background and on_battery())
        # The user forbade the download, so this is no fault to warn of.
        click.echo(str(missing_model(workspace)), err=True)
    return coverage(workspace.store, workspace.settings.embed_model)

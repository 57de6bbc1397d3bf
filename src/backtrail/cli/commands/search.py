import os
from typing import TYPE_CHECKING, Any

import click

from backtrail.cli import options
from backtrail.cli.output import print_json
from backtrail.cli.pasted import PastedWordsCommand

if TYPE_CHECKING:
    from backtrail.core.workspace import Workspace
    from backtrail.features.search.results import Mode, Results


@click.command(
    "search",
    cls=PastedWordsCommand,
    **options.examples(
        "backtrail search the chart thing last Tuesday",
        "backtrail search '\"connection refused\" -redis project:shop'",
        "backtrail search alembic --in commands --since 2w --json",
    ),
)
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option(
    "-n", "--limit", type=options.COUNT, default=10, metavar="N", help="At most this many.  [default: 10]"
)
@options.offset_option
@options.filter_options
@click.option("--kind", type=click.Choice(["session", "note", "document"]), help="Only this kind of hit.")
@click.option(
    "--in",
    "within",
    type=click.Choice(["prose", "commands", "files", "output", "code"]),
    help="Only this kind of text.",
)
@click.option(
    "--mode",
    type=click.Choice(["auto", "keyword", "hybrid"]),
    default="auto",
    help="By words alone, or by meaning too.  [default: auto]",
)
@click.option("--no-llm", is_flag=True, help="Use no model: the same as --mode keyword.")
@click.option("--all", "everything", is_flag=True, help="Automated sessions too.")
@options.team_option
@options.json_option
@options.verbose_option
def command(
    words: tuple[str, ...],
    limit: int,
    offset: int,
    mode: "Mode",
    no_llm: bool,
    team: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Find a session or note, by word or by meaning.

    QUERY may hold "exact phrases", -excluded words, a date such as "last Tuesday", and the filters
    project:NAME, source:NAME, branch:NAME, file:PATH, since:WHEN and until:WHEN.
    """
    from backtrail.core.sessions.filters import Filters
    from backtrail.features.search.engine import search

    query, wanted = " ".join(words), Filters(**filters)
    mode = "keyword" if no_llm or team else mode
    with options.open_workspace() as workspace:
        searched = workspace
        if team:
            from backtrail.features.sync.team import for_search

            searched = for_search(workspace, query, wanted)
        elif mode != "keyword":
            from backtrail.features.search.semantic import start_loading_model

            # numpy would otherwise start a thread on every core, for sums too small to share.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            start_loading_model(workspace)
        results = search(searched, query, wanted, limit=limit, offset=offset, mode=mode)
        workspace.complete = results.complete
        if as_json:
            print_json(workspace.envelope(results))
        else:
            _show(workspace, results, team=team)


def _show(workspace: "Workspace", results: "Results", *, team: bool) -> None:
    from backtrail.cli.hits import print_hits

    print_hits(results.hits)
    remarks = list(results.notices)
    if len(results.hits) < results.total:
        remarks.insert(0, f"{len(results.hits)} of {results.total} shown. Use --limit or --offset for more.")
    elif not results.hits:
        _say_nothing_found(workspace, team=team)
    if remarks:
        click.echo("\n" + "\n".join(remarks), err=True)


def _say_nothing_found(workspace: "Workspace", *, team: bool) -> None:
    from backtrail.core.sessions.installed import searched_folders
    from backtrail.features.browse.listing import has_sessions

    if team or has_sessions(workspace):
        click.echo("Nothing found. Try other words, or drop a filter or the quotes.")
    else:
        click.echo("Nothing found, and there are no sessions to search. Looked in:")
        for line in searched_folders(workspace):
            click.echo(f"  {line}")

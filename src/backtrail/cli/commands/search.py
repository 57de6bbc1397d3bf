import os
import re
from typing import TYPE_CHECKING

import click

from backtrail.cli import options
from backtrail.cli.output import print_json

if TYPE_CHECKING:
    from backtrail.core.workspace import Workspace
    from backtrail.features.search.results import Kind, Mode, Results, Within

_SHORT_OPTION = re.compile(r"-(?:[hvn]|v?n[0-9]+|vn)")


class _SearchCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`-nginx` excludes a word. The space keeps click from reading it as `-n ginx`."""
        is_word = [arg[:1] == "-" and arg[:2] != "--" and not _SHORT_OPTION.fullmatch(arg) for arg in args]
        return super().parse_args(ctx, [" " * word + arg for arg, word in zip(args, is_word, strict=True)])


@click.command(
    "search",
    cls=_SearchCommand,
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
@options.project_option
@options.source_option
@options.since_option
@options.until_option
@click.option("--kind", type=click.Choice(["session", "note", "document"]), help="Only this kind of hit.")
@click.option(
    "--in",
    "within",
    type=click.Choice(["prose", "commands", "files", "output"]),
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
@options.json_option
@options.verbose_option
def command(
    words: tuple[str, ...],
    limit: int,
    offset: int,
    project: str | None,
    sources: tuple[str, ...],
    since: float | None,
    until: float | None,
    kind: "Kind | None",
    within: "Within | None",
    mode: "Mode",
    no_llm: bool,
    everything: bool,
    as_json: bool,
) -> None:
    """Find a session or note, by word or by meaning.

    QUERY may hold "exact phrases", -excluded words, a date such as "last Tuesday", and the filters
    project:NAME, source:NAME, file:PATH, since:WHEN and until:WHEN.
    """
    from msgspec import structs

    from backtrail.features.search.engine import search

    with options.open_workspace() as workspace:
        if mode != "keyword" and not no_llm:
            from backtrail.features.search.semantic import start_loading_model

            # numpy would otherwise start a thread on every core, for sums too small to share.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            start_loading_model(workspace)
        workspace.refresh()
        results = search(
            workspace,
            " ".join(words),
            limit=limit,
            offset=offset,
            project=project,
            sources=sources,
            since=since,
            until=until,
            kind=kind,
            within=within,
            mode="keyword" if no_llm else mode,
            everything=everything,
        )
        workspace.complete = results.complete
        if as_json:
            print_json(structs.asdict(results) | {"warnings": workspace.warnings})
        else:
            _show(workspace, results)


def _show(workspace: "Workspace", results: "Results") -> None:
    from backtrail.cli.hits import print_hits
    from backtrail.core.sessions.empty import searched_folders
    from backtrail.store.sessions import count_sessions

    print_hits(results.hits)
    remarks = list(results.notices)
    if len(results.hits) < results.total:
        remarks.insert(0, f"{len(results.hits)} of {results.total} shown. Use --limit or --offset for more.")
    elif not results.hits and count_sessions(workspace.store):
        click.echo("Nothing found. Try other words, or drop a filter or the quotes.")
    elif not results.hits:
        click.echo("Nothing found, and there are no sessions to search. Looked in:")
        for line in searched_folders(workspace):
            click.echo(f"  {line}")
    if remarks:
        click.echo("\n" + "\n".join(remarks), err=True)

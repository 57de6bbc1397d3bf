import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

import click

from backtrail.base.config import MAX_DAYS
from backtrail.base.text.prose import count
from backtrail.cli import options
from backtrail.cli.model_options import model_options, no_llm_given
from backtrail.cli.output import print_json

if TYPE_CHECKING:
    from backtrail.core.workspace import Workspace
    from backtrail.features.recap.shapes import Group, Recap


@click.command(
    "recap",
    **options.examples(
        "backtrail", "backtrail recap --days 30 --group session --no-open", "backtrail --summarizer claude"
    ),
)
@click.option(
    "--days", type=click.IntRange(1, MAX_DAYS), metavar="N", help="How far back to look.  [default: 7]"
)
@click.option(
    "--limit",
    type=options.COUNT,
    metavar="N",
    help="How many cards; unfinished work always shows.  [default: 12]",
)
@options.source_option
@click.option(
    "--group", type=click.Choice(["project", "session"]), default="project", help="What one card covers."
)
@click.option("--no-open", is_flag=True, help="Write the page without opening it.")
@model_options
@options.json_option
@options.verbose_option
def command(
    days: int | None,
    limit: int | None,
    sources: tuple[str, ...],
    group: "Group",
    no_open: bool,
    summarizer: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Open one page: who is waiting, and where each project stands."""
    from backtrail.cli.browser import open_in_browser
    from backtrail.cli.recap_summary import print_summary
    from backtrail.core.llm.choose import choose_model
    from backtrail.features.recap.build import build_recap
    from backtrail.features.recap.page import update_page, write_page
    from backtrail.features.recap.written import apply_written, write_cards

    with options.open_workspace() as workspace:
        recap = build_recap(workspace, days=days, limit=limit, sources=sources, group=group)
        chosen = choose_model(workspace, summarizer, model)
        writer = chosen if chosen and apply_written(workspace, recap, chosen) else None
        rewrite = partial(update_page, workspace, recap)
        # The page and the terminal show who is waiting before any model is asked.
        with _at_the_end(rewrite) if writer else nullcontext():
            write_page(workspace, recap, writer=writer.label if writer else None)
            wants_browser = bool(recap.projects or recap.queue) and not (no_open or as_json)
            opened = wants_browser and open_in_browser(workspace.paths.page.as_uri())
            if not as_json:
                print_summary(recap, opened=opened)
            if writer:
                written = write_cards(workspace, recap, writer, partial(rewrite, writer=writer.label))
                if written and not as_json:
                    click.echo(f"{writer.label} wrote {count(written, 'summary', 'summaries')} on it.")
        for remark in filter(
            None, _follow_up(workspace, recap, is_on_screen=not as_json and sys.stdout.isatty())
        ):
            click.echo(remark, err=True)
        if as_json:
            print_json(recap)


def _follow_up(workspace: "Workspace", recap: "Recap", *, is_on_screen: bool) -> Iterator[str | None]:
    """Do what rides on a recap, and yield what there is to say about it."""
    from backtrail.core.llm.reminder import is_reminder_due
    from backtrail.features.upkeep.routine import after_recap

    if recap.model_notice and is_reminder_due(workspace):
        yield recap.model_notice
    yield from after_recap(workspace)
    if is_on_screen:
        from backtrail.features.search.indexer import start_background_index

        yield start_background_index(workspace, deferred=recap.deferred, embed=not no_llm_given())


@contextmanager
def _at_the_end(action: Callable[[], None]) -> Iterator[None]:
    """Also when the terminal closes or the command is killed: the open page must stop reloading."""
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    try:
        yield
    finally:
        action()

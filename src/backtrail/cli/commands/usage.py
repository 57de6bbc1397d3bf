from typing import TYPE_CHECKING, Any

import click

from backtrail.base.text.amounts import ESTIMATE, compact, dollars, tokens
from backtrail.cli import options
from backtrail.cli.output import fit, print_json, style, terminal_columns, width_of
from backtrail.model import Usage

if TYPE_CHECKING:
    from backtrail.features.usage.report import By, UsageReport

_HEADINGS = ("Input", "Output", "Cache read", "Cache write", "Cost")
_LEAST_BAR, _MOST_BAR = 8, 30


@click.command(
    "usage", **options.examples("backtrail usage", "backtrail usage --by project --since 2026-03-01 --json")
)
@click.option(
    "--by",
    type=click.Choice(
        ["day", "week", "month", "project", "session", "model", "source"], case_sensitive=False
    ),
    default="day",
    help="What each row is.  [default: day]",
)
@options.filter_options
@options.json_option
@options.verbose_option
def command(by: "By", as_json: bool, **filters: Any) -> None:
    """Add up tokens and their cost, for the last 30 days."""
    from backtrail.core.live.limits import limit_line
    from backtrail.core.sessions.filters import Filters
    from backtrail.features.usage.report import usage

    with options.open_workspace() as workspace:
        report = usage(workspace, Filters(**filters), by=by)
        if as_json:
            print_json(workspace.envelope(report))
            return
        if report.rows:
            _print_rows(report)
            click.echo(style(f"\n{ESTIMATE}", dim=True))
        else:
            click.echo("No tokens were recorded in that time. Try an earlier --since, or drop a filter.")
        if unpriced := report.total.unpriced_models:
            click.echo(
                f"No price is known for {', '.join(unpriced)}. Add a [[prices]] table to the settings."
            )
        for limit in report.limits:
            click.echo(limit_line(workspace, limit))


def _print_rows(report: "UsageReport") -> None:
    figures = [_HEADINGS, *map(_figures, report.rows), _figures(report.total)]
    widths = [max(map(len, column)) + 2 for column in zip(*figures, strict=True)]
    labels = [report.by.capitalize(), *(" ".join(row.label.split()) for row in report.rows), "Total"]
    room = terminal_columns() - sum(widths) - 2
    label_width = min(max(map(width_of, labels)), max(room - _LEAST_BAR, 18))
    bars = ["", *_bars(report, max(min(room - label_width, _MOST_BAR), _LEAST_BAR)), ""]
    for number, (label, cells, bar) in enumerate(zip(labels, figures, bars, strict=True)):
        name = fit(label, label_width)
        line = name + " " * (label_width - width_of(name)) + "".join(map(str.rjust, cells, widths))
        is_row = 0 < number <= len(report.rows)
        click.echo(f"{line}  {style(bar, fg='cyan')}" if is_row else style(line, bold=True))


def _figures(usage: Usage) -> tuple[str, ...]:
    return *map(compact, (usage.input, usage.output, usage.cache_read, usage.cache_write)), dollars(usage)


def _bars(report: "UsageReport", width: int) -> list[str]:
    """By cost, unless most of the tokens have no price."""
    unpriced = sum(tokens(row) for row in report.rows if row.cost is None)
    by_cost = report.total.cost and unpriced < tokens(report.total) / 2
    sizes = [(row.cost or 0) if by_cost else tokens(row) for row in report.rows]
    eighths = [max(1, round(size / max(sizes) * width * 8)) for size in sizes]
    return [("█" * (each // 8) + " ▏▎▍▌▋▊▉"[each % 8]).rstrip() for each in eighths]

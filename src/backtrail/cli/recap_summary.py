"""The recap's few lines on the terminal."""

import click

from backtrail.base.clock import age, elapsed
from backtrail.base.text.prose import clip, count
from backtrail.cli.output import fit, print_table, style
from backtrail.core.live.machines import unknown_line
from backtrail.core.live.queue import PHRASES
from backtrail.features.recap.shapes import Card, Recap
from backtrail.model import Need

_STANDINGS = {
    "waiting": ("waiting", "yellow"),
    "running": ("running", "green"),
    "todos": ("open todos", "blue"),
    "stopped": ("stopped", "red"),
}
_MOST_CARDS = 15


def print_summary(recap: Recap, *, opened: bool) -> None:
    _print_queue("Waiting on you", "yellow", [need for need in recap.queue if need.need != "review"])
    _print_queue("Your turn", "cyan", [need for need in recap.queue if need.need == "review"])
    for machine in recap.unknown:
        click.echo(unknown_line(machine))
    if recap.projects:
        total = len(recap.projects) + recap.more_projects
        calm = "" if recap.queue or recap.unknown else " No agent is waiting on you."
        click.echo(
            style(f"{count(total, recap.group)} in the last {count(recap.days, 'day')}.", bold=True) + calm
        )
        print_table([_card_row(card) for card in recap.projects[:_MOST_CARDS]], "  ")
        if (rest := total - len(recap.projects[:_MOST_CARDS])) > 0:
            click.echo(f"  and {rest} more")
    else:
        click.echo(f"Nothing in the last {count(recap.days, 'day')}. Searched:")
        for line in recap.searched:
            click.echo(f"  {line}")
        click.echo(recap.advice)
    click.echo(f"\n{'Opened' if opened else 'The page is at'} {recap.page}")


def _print_queue(heading: str, colour: str, needs: list[Need]) -> None:
    rows = [
        (
            fit(clip(":".join(filter(None, (need.host, need.project or "No project"))), 80), 32),
            fit(need.branch or "", 24),
            f"{need.agent} {PHRASES[need.need]}" + ("" if need.certain else " (guess)"),
            elapsed(need.since) if need.since else "",
            clip(need.detail or need.title, 160),
        )
        for need in needs
    ]
    if rows:
        click.echo(style(heading, fg=colour, bold=True))
        print_table(rows, "  ")
        click.echo()


def _card_row(card: Card) -> tuple[str, ...]:
    word, colour = _STANDINGS.get(card.standing, ("", None))
    name = f"{card.host}:{card.name}" if card.host else card.name
    return (
        fit(clip(name, 80), 32),
        style(word, fg=colour) if word else "",
        age(card.updated_at),
        card.next_step,
    )

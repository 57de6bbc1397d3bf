"""Earlier fixes of an error on a terminal."""

import click

from backtrail.base.clock import age
from backtrail.base.text.diffs import hunks_of
from backtrail.base.text.prose import clip, count
from backtrail.cli.hits import show_command
from backtrail.cli.output import style
from backtrail.features.search.fixes.shapes import Fix, Fixes, Step

_LINE_CHARACTERS = 200
_DIFF_LINES = 8


def print_fixes(found: Fixes) -> None:
    for place, fix in enumerate(found.fixes):
        if place:
            click.echo()
        _print_fix(fix)
    remarks = list(found.notices)
    if not found.fixes:
        click.echo("No session met that error. `backtrail search` finds looser matches.")
    elif len(found.fixes) < found.total:
        remarks.insert(0, f"\n{len(found.fixes)} of {found.total} shown. Use --limit for more.")
    for remark in remarks:
        click.echo(remark, err=True)


def _print_fix(fix: Fix) -> None:
    facts = " · ".join(filter(None, (fix.agent, clip(fix.project or "", 40), age(fix.at))))
    click.echo(f"{style(clip(fix.title, 80), bold=True)}  {style(facts, dim=True)}")
    click.echo(f"  $ {clip(fix.command, _LINE_CHARACTERS)}" if fix.command else "  You pasted:")
    click.echo("  " + style(fix.error, fg="red"))
    if fix.explanation:
        click.echo(f"  {fix.agent} said: {fix.explanation}")
    click.echo("  " + style(fix.verdict, fg="green" if fix.confirmed else "yellow"))
    for step in fix.steps:
        if fix.omitted_steps and step is fix.steps[-1]:
            click.echo(style(f"    … {count(fix.omitted_steps, 'more step')}", dim=True))
        _print_step(step, fix.cwd)
    click.echo("  " + style(show_command(fix.short_id, fix.turn), fg="cyan"))


def _print_step(step: Step, cwd: str | None) -> None:
    line = f"edit {step.text.removeprefix(f'{cwd}/')}" if step.kind == "edit" else f"$ {step.text}"
    click.echo(f"    {clip(line, _LINE_CHARACTERS)}{style(' (failed)', dim=True) if step.failed else ''}")
    changed = [line for line in hunks_of(step.patch or "").split("\n") if line.startswith(("+", "-"))]
    for line in changed[:_DIFF_LINES]:
        click.echo("      " + style(line[:_LINE_CHARACTERS], fg="green" if line[0] == "+" else "red"))
    if len(changed) > _DIFF_LINES:
        click.echo(style(f"      … {count(len(changed) - _DIFF_LINES, 'more line')}", dim=True))

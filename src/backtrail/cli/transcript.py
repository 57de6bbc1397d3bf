"""A session on the terminal."""

import textwrap

import click

from backtrail.base.clock import age
from backtrail.base.text.amounts import usage_words
from backtrail.base.text.prose import count
from backtrail.cli.output import state_word, style
from backtrail.core.pages.turns import is_shown, margin_notes, speaker
from backtrail.model import SessionDetail, Turn

_TODO_MARKS = {"open": "[ ]", "in_progress": "[~]", "done": "[x]", "cancelled": "[-]"}


def print_transcript(session: SessionDetail, *, tools: bool, focus: int | None, is_window: bool) -> None:
    """A window is a few turns, so it has their calls too, and none of the whole session's lists."""
    _print_header(session)
    shown = [turn for turn in session.turns if is_window or is_shown(turn, tools, focus)]
    for turn in shown:
        _print_turn(turn, session)
    if is_window:
        return
    _print_list(
        "Todos, as the agent reported them", [f"{_TODO_MARKS[t.status]} {t.text}" for t in session.todos]
    )
    _print_list(
        "Plan steps, checked against the files", [f"{s.status:11} {s.text}" for s in session.plan_steps]
    )
    _print_list("Files edited", session.files_edited)
    _print_list("Subagents", session.subagent_ids)
    if hidden := len(session.turns) - len(shown):
        click.echo(style(f"\n{count(hidden, 'tool call')} not shown. Add --tools to see them.", dim=True))


def _print_header(session: SessionDetail) -> None:
    click.echo(style(session.title, bold=True))
    place = f"{session.host}:{session.cwd}" if session.host else session.cwd
    facts = (
        session.agent,
        session.owner and f"shared by {session.owner}",
        place,
        session.branch,
        age(session.updated_at),
        count(session.message_count, "message"),
        usage_words(session.usage) if session.usage else None,
        state_word(session),
    )
    click.echo(" · ".join(filter(None, facts)))
    click.echo(
        style(
            session.full_id + (f", a fork of {session.forked_from}" if session.forked_from else ""), dim=True
        )
    )
    if session.continued_in:
        click.echo(f"Continued in session {session.continued_in}.")
    if session.owner:
        click.echo(f"Carry it on: backtrail handoff --team {session.short_id}")
    elif session.resume_command:
        click.echo(f"Resume: {session.resume_command}")
    elif session.open_command:
        click.echo(f"Open: {session.open_command}")
    elif session.parent_id:
        click.echo(f"Part of session {session.parent_id}.")
    else:
        click.echo("Not resumable: its transcript is gone, or its agent has no command for that.")


def _print_turn(turn: Turn, session: SessionDetail) -> None:
    name, notes = speaker(turn, session.agent, session.owner), margin_notes(turn, session.owner)
    colour = {"assistant": "green", "tool": "magenta"}.get(turn.role, "cyan")
    click.echo(f"\n{style(name, fg=colour, bold=True)} {style(notes, dim=True)}")
    if turn.text:
        click.echo(textwrap.indent(turn.text, "  "))
    if turn.output:
        click.echo(style(textwrap.indent(turn.output.rstrip(), "  │ ", lambda _: True), dim=True))


def _print_list(heading: str, lines: list[str]) -> None:
    if lines:
        click.echo(f"\n{style(heading, bold=True)}")
        for line in lines:
            click.echo(f"  {line}")

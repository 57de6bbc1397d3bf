"""Search hits on a terminal."""

import shlex
import sys

import click

from backtrail.base.clock import age
from backtrail.cli.output import fit, style, terminal_columns, width_of
from backtrail.features.search.results import Hit

_INDENT = "  "
_TURNS_AROUND = 5


def print_hits(hits: list[Hit]) -> None:
    columns = terminal_columns() if sys.stdout.isatty() else None
    for number, hit in enumerate(hits):
        if number:
            click.echo()
        click.echo(_heading(hit, columns))
        for line in _snippet_lines(hit, columns and columns - len(_INDENT)):
            click.echo(_INDENT + line)
        click.echo(_INDENT + style(" · ".join(filter(None, _facts(hit))), dim=True))
        click.echo(_INDENT + style(opening_command(hit), fg="cyan"))


def _heading(hit: Hit, columns: int | None) -> str:
    title = ("★ " if hit.pinned else "") + " ".join(hit.title.split())
    heading = style(fit(title, columns) if columns else title, bold=True)
    if not hit.native_title or hit.title.removesuffix("…") in (hit.native_title, hit.native_title[:199]):
        return heading
    # Without colour there is no striking through, so the old title is marked in words.
    is_struck = sys.stdout.isatty() and style("", bold=True) != ""
    native = fit(hit.native_title, max(columns - width_of(title) - 2, 24)) if columns else hit.native_title
    return f"{heading}  {style(native, dim=True, strikethrough=True) if is_struck else f'(was: {native})'}"


def _snippet_lines(hit: Hit, columns: int | None) -> list[str]:
    lines, start = [], 0
    while start < len(hit.snippet):
        end = _line_end(hit.snippet, start, columns) if columns else len(hit.snippet)
        lines.append(_highlighted(hit, start, end).rstrip())
        start = end
    return lines


def _line_end(text: str, start: int, columns: int) -> int:
    line = fit(text[start:], max(columns, 20))
    if line == text[start:]:
        return len(text)
    return start + (line.rfind(" ") + 1 or len(line) - 1)


def _highlighted(hit: Hit, start: int, end: int) -> str:
    text, shown = hit.snippet, ""
    for left, right in hit.highlights:
        if (left := max(left, start)) < (right := min(right, end)):
            shown += text[start:left] + style(text[left:right], fg="yellow", bold=True)
            start = right
    return shown + text[start:end]


def _facts(hit: Hit) -> list[str | None]:
    project = " ".join((hit.project or "").split())
    place = f"a subagent's {hit.matched_in}" if hit.subagent_id else hit.matched_in
    return [
        hit.owner,
        hit.agent or "Note",
        f"{hit.host}:{project}" if hit.host else project,
        age(hit.updated_at),
        "archived" if hit.archived else None,
        ", ".join(hit.tags),
        None if place == "filter" else f"similar {place}" if hit.semantic_only else f"in {place}",
    ]


def opening_command(hit: Hit) -> str:
    """What opens the hit at its match."""
    if hit.kind == "note":
        return shlex.join(["backtrail", "note", "read", "--path", hit.id])
    session, turn = (hit.subagent_id, hit.subagent_turn) if hit.subagent_id else (hit.short_id, hit.turn)
    return show_command(session, turn) + (" --team" if hit.owner else "")


def show_command(session: str, turn: int | None) -> str:
    window = ["--turn", str(turn), "--around", str(_TURNS_AROUND)] if turn else []
    return shlex.join(["backtrail", "show", session, *window])

"""The status as lines for a terminal."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backtrail.base.clock import elapsed
from backtrail.base.log import ignoring
from backtrail.base.text.prose import clip, count
from backtrail.cli.output import fit, project_label, style, width_of
from backtrail.core.live.limits import limit_line
from backtrail.core.live.machines import unknown_line
from backtrail.core.live.status import NEED_WORDS, counts_line
from backtrail.core.workspace import Workspace
from backtrail.model import Collision, Need, Session, Status

_MOST_TODOS_EACH = 8
_MOST_COLLISIONS = 8
_MOST_MACHINES = 5
_LEAST_TITLE = 16
_LONGEST_DETAIL = 200
_LONGEST_BRANCH = 24
_MOST_DETAIL_LINES = 8
_WIDEST_DETAIL = 160
_COLOURS = {
    "waiting": "yellow",
    "at limit": "red",
    "died": "red",
    "to review": "magenta",
    "working": "green",
    "idle": "cyan",
}


class Row(NamedTuple):
    """A session that died has only its need, and one that needs nothing only itself."""

    need: Need | None
    session: Session | None

    @property
    def subject(self) -> Need | Session:
        subject = self.need or self.session
        assert subject
        return subject

    @property
    def is_guess(self) -> bool:
        claim = self.need or (self.session and self.session.live)
        return bool(claim and not claim.certain)


def rows_of(status: Status) -> list[Row]:
    """The queue, and then the sessions that need nothing."""
    others = {session.full_id: session for session in status.sessions}
    queued = [Row(need, others.pop(need.full_id, None)) for need in status.queue]
    return queued + [Row(None, session) for session in others.values()]


def status_lines(workspace: Workspace, status: Status, width: int) -> list[str]:
    rows = rows_of(status)
    table = [line for block in row_blocks(rows, width) for line in block]
    return [*heading(status), *table, *footnotes(workspace, status, width)]


def heading(status: Status) -> list[str]:
    if line := counts_line(status):
        return [style(line, bold=True), ""]
    here = " here" if status.unknown else ""
    return [f"No agent sessions are running{here}. `backtrail list` shows past ones."]


def row_blocks(rows: Sequence[Row], width: int) -> Iterator[list[str]]:
    """The lines of each row. In a narrow pane the title gets a line of its own, and then the place too."""
    table = [_cells(row) for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*table, strict=True)]
    is_narrow = sum(widths) + 2 * len(widths) + _LEAST_TITLE > width
    for row, cells in zip(rows, table, strict=True):
        padded = [cell + " " * (room - width_of(cell) + 2) for cell, room in zip(cells, widths, strict=True)]
        lines, start = [], "".join(padded)
        if is_narrow and sum(widths) + 2 * (len(widths) - 1) <= width:
            lines, start = [start.rstrip()], "  "
        elif is_narrow:
            lines, start = ["".join(padded[:4]).rstrip(), f"  {cells[4]}"], "  "
        live = row.session.live if row.session else None
        badges = " [same name]" * live.name_collides + " [no terminal]" * live.detached if live else ""
        title = fit(row.subject.title, max(_LEAST_TITLE, width - width_of(start) - len(badges)))
        lines.append(start + style(title, bold=bool(row.need)) + (badges and style(badges, fg="magenta")))
        yield lines + _detail_lines(row, max(_LEAST_TITLE, width - 4))


def footnotes(workspace: Workspace, status: Status, width: int) -> list[str]:
    lines = []
    if any(row.is_guess for row in rows_of(status)):
        lines += ["", style("? marks a guess: the agent gives no sure sign of that state.", dim=True)]
    lines += _unknown_machines(status, width)
    if status.limits:
        lines += ["", *(fit(limit_line(workspace, limit), width) for limit in status.limits)]
    return lines + _collisions(status) + _todos(status, width)


def _cells(row: Row) -> tuple[str, ...]:
    subject, live = row.subject, row.session.live if row.session else None
    word = NEED_WORDS[row.need.need] if row.need else live.state if live else ""
    since = row.need.since if row.need else live.since if live else None
    branch = f" {style(fit(subject.branch, _LONGEST_BRANCH), fg='cyan')}" if subject.branch else ""
    return (
        style(word, fg=_COLOURS.get(word)) + "?" * row.is_guess,
        elapsed(since) if since else "-",
        style(subject.short_id, dim=True),
        subject.agent,
        project_label(subject) + branch,
    )


def _detail_lines(row: Row, width: int) -> list[str]:
    need, live = row.need, row.session.live if row.session else None
    call = ": ".join(filter(None, (live.tool, live.detail))) if live else None
    reason = live.reason if live else None
    if need:
        call, reason = need.detail, "question" if need.need == "answer" else reason
    if not (text := " · ".join(dict.fromkeys(filter(None, (reason and clip(reason, 80), call))))):
        return []
    if not need or need.need not in ("approval", "answer"):
        return [style(f"  └ {fit(clip(text, _LONGEST_DETAIL), width)}", dim=True)]
    # What the user is asked to approve is shown whole, or else with a sign of what is left out.
    room = min(width, _WIDEST_DETAIL)
    lines = [
        fit(part, room)
        for line in text.splitlines()
        for part in textwrap.wrap(line, room, break_on_hyphens=False)
    ]
    if len(lines) > _MOST_DETAIL_LINES:
        left_out = len(lines) - _MOST_DETAIL_LINES + 1
        lines[_MOST_DETAIL_LINES - 1 :] = [style(f"…and {count(left_out, 'more line')}", fg="yellow")]
    return [f"  {' ' if number else '└'} {line}" for number, line in enumerate(lines)]


def _unknown_machines(status: Status, width: int) -> list[str]:
    lines = []
    for machine in status.unknown[:_MOST_MACHINES]:
        lines.append(style(fit(unknown_line(machine), width), fg="yellow"))
        problem = textwrap.wrap(machine.problem or "", max(_LEAST_TITLE, min(width, _WIDEST_DETAIL) - 2))
        lines += [style(f"  {line}", dim=True) for line in problem]
    if len(status.unknown) > _MOST_MACHINES:
        lines.append(
            f"…and {count(len(status.unknown) - _MOST_MACHINES, 'more machine')}. --json lists them all."
        )
    return ["", *lines] if lines else []


def _collisions(status: Status) -> list[str]:
    shared = [collision for collision in status.collisions if collision.kind == "file"]
    short_ids = {session.id: session.short_id for session in status.sessions}
    lines = [
        f"{style('warning:', fg='yellow')} {' and '.join(short_ids[each] for each in collision.session_ids)} "
        f"have edited the same file, {_place(collision)}"
        for collision in shared[:_MOST_COLLISIONS]
    ]
    if len(shared) > _MOST_COLLISIONS:
        lines.append(f"…and {len(shared) - _MOST_COLLISIONS} more files. --json lists them all.")
    return ["", *lines] if lines else []


def _place(collision: Collision) -> str:
    path = collision.path or ""
    return clip(path.removeprefix(f"{collision.worktree}{os.sep}"), _LONGEST_DETAIL)


def _todos(status: Status, width: int) -> list[str]:
    lines = []
    for session in status.sessions:
        todos = [
            todo for todo in status.todos if (todo.source, todo.session_id) == (session.source, session.id)
        ]
        if todos:
            lines.append(fit(f"  {session.short_id}  {session.title}", width))
        for todo in todos[:_MOST_TODOS_EACH]:
            mark = "[~]" if todo.status == "in_progress" else "[ ]"
            lines.append(fit(f"    {mark} {clip(todo.text, _LONGEST_DETAIL)}", width))
        if len(todos) > _MOST_TODOS_EACH:
            lines.append(f"    …and {len(todos) - _MOST_TODOS_EACH} more")
    return ["", style("Open todos", bold=True), *lines] if lines else []


def room() -> os.terminal_size:
    """The terminal itself is asked: exported LINES and COLUMNS go stale when it is resized."""
    if not sys.stdout.isatty():
        return os.terminal_size((10_000, 10_000))
    with ignoring(OSError):  # when `serve` answers, only COLUMNS tells of the caller's terminal
        if all(size := os.get_terminal_size(sys.stdout.fileno())):
            return size
    return shutil.get_terminal_size()

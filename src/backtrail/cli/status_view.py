"""The status as lines for a terminal."""

import os
import shutil
import sys
from collections.abc import Iterator

from backtrail.base.clock import elapsed
from backtrail.base.text.prose import clip
from backtrail.cli.output import fit, project_label, state_word, style, width_of
from backtrail.core.live.status import status_line
from backtrail.model import Collision, Session, Status

_MOST_TODOS_EACH = 8
_MOST_COLLISIONS = 8
_LEAST_TITLE = 16
_LONGEST_DETAIL = 200


def summary(status: Status) -> str:
    return status_line(status)


def status_lines(status: Status, width: int) -> list[str]:
    if not status.sessions:
        return ["No agent sessions are running. `backtrail list` shows past ones."]
    lines = [style(summary(status), bold=True), "", *_sessions(status.sessions, width)]
    if any(session.live and not session.live.certain for session in status.sessions):
        lines += ["", style("? marks a guess: the agent gives no sure sign of that state.", dim=True)]
    return lines + _collisions(status) + _todos(status, width)


def _sessions(sessions: list[Session], width: int) -> Iterator[str]:
    table = [_cells(session) for session in sessions]
    widths = [max(map(width_of, column)) for column in zip(*table, strict=True)]
    for session, cells in zip(sessions, table, strict=True):
        start = "".join(
            cell + " " * (room - width_of(cell) + 2) for cell, room in zip(cells, widths, strict=True)
        )
        live = session.live
        assert live
        badges = " [same name]" * live.name_collides + " [no terminal]" * live.detached
        title = fit(session.title, max(_LEAST_TITLE, width - width_of(start) - len(badges)))
        yield start + style(title, bold=live.state == "waiting") + (badges and style(badges, fg="magenta"))
        call = ": ".join(filter(None, (live.tool, clip(live.detail or "", _LONGEST_DETAIL))))
        if doing := " · ".join(filter(None, (clip(live.reason or "", 80), call))):
            yield "  " + style(fit(f"└ {doing}", max(_LEAST_TITLE, width - 2)), dim=live.state != "waiting")


def _cells(session: Session) -> tuple[str, ...]:
    live = session.live
    assert live
    return (
        state_word(session) + ("" if live.certain else "?"),
        elapsed(live.since) if live.since else "-",
        style(session.short_id, dim=True),
        session.agent,
        project_label(session),
    )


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
    size = os.get_terminal_size(sys.stdout.fileno())
    return size if all(size) else shutil.get_terminal_size()

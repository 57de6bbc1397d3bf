"""Printing: JSON alone on stdout, warnings on stderr, colour only where it is wanted."""

import os
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any

import click
import msgspec

from backtrail.base.clock import age
from backtrail.model import Need, Session

_STATE_COLOURS = {"waiting": "yellow", "working": "green", "idle": "cyan", "stopped": "red"}
_LEAST_LAST_COLUMN = 24


def print_json(value: Any) -> None:
    content = msgspec.json.encode(value)
    sys.stdout.flush()
    sys.stdout.buffer.write((msgspec.json.format(content) if sys.stdout.isatty() else content) + b"\n")
    sys.stdout.buffer.flush()


def print_warning(message: str) -> None:
    click.echo(f"{style('warning:', fg='yellow')} {message}", err=True)


def style(text: str, **attributes: Any) -> str:
    """click drops the codes again when the stream is not a terminal."""
    return text if os.environ.get("NO_COLOR") else click.style(text, **attributes)


def terminal_columns() -> int:
    import shutil  # it brings three compression modules along

    return shutil.get_terminal_size().columns


def width_of(text: str) -> int:
    plain = click.unstyle(text)
    return len(plain) if plain.isascii() else sum(map(_character_width, plain))


def _character_width(character: str) -> int:
    return (
        0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1
    )


def fit(text: str, width: int) -> str:
    """Cut unstyled text to a number of terminal columns."""
    if width_of(text) <= width:
        return text
    kept = text[:width]
    while width_of(kept) >= width > 0:
        kept = kept[:-1]
    return kept + "…"


def print_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    """Aligned columns. On a terminal the last one, which must be unstyled, is cut to fit."""
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)][:-1]
    room = terminal_columns() - len(indent) - sum(width + 2 for width in widths if width)
    for *cells, last in rows:
        padded = [
            cell + " " * (width - width_of(cell) + 2)
            for cell, width in zip(cells, widths, strict=True)
            if width
        ]
        click.echo(
            indent
            + "".join(padded)
            + (fit(last, max(room, _LEAST_LAST_COLUMN)) if sys.stdout.isatty() else last)
        )


def state_word(session: Session) -> str:
    word = session.live.state if session.live else "stopped" if session.stopped_mid_task else ""
    return style(word, fg=_STATE_COLOURS.get(word)) if word else ""


def project_label(session: Session | Need) -> str:
    name = fit(" ".join((session.project or "-").split()), 28)
    whose = (isinstance(session, Session) and session.owner) or session.host
    return f"{whose}:{name}" if whose else name


def print_sessions(sessions: Sequence[Session]) -> None:
    print_table(
        [
            (
                style(s.short_id, dim=True),
                s.agent,
                project_label(s),
                age(s.updated_at),
                state_word(s),
                ("★ " if s.pinned else "") + s.title,
            )
            for s in sessions
        ]
    )


def print_more(shown: int, total: int) -> None:
    if shown < total:
        click.echo(f"{shown} of {total} shown. Use --limit, --offset or --all for more.", err=True)

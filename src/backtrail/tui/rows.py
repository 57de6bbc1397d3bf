"""One session as one line of the list. Text is only ever appended, so nothing in it is read as markup."""

import time

from rich.text import Text

from backtrail.base.clock import duration
from backtrail.core.live.status import NEED_WORDS
from backtrail.features.resume.entries import Entry

STATE_STYLES = {"waiting": "bold yellow", "working": "green", "idle": "cyan", "stale": "dim"}
NEED_STYLES = {
    "approval": "bold yellow",
    "answer": "bold yellow",
    "limit": "red",
    "restart": "red",
    "review": "magenta",
}

_AGENT_WIDTH = 11
_AGE_WIDTH = 8
_PROJECT_WIDTHS = (8, 24)
_PROJECT_SHARE = 0.17
_SHOWN_FROM_WIDTH = {"age": 34, "project": 48, "agent": 64}


def one_line(text: str) -> str:
    return " ".join(text.split())


def draw_row(entry: Entry, width: int, *, selected: bool) -> Text:
    row = entry.row
    project = f"{row.host}:{row.project or ''}" if row.host else row.project or "-"
    least, most = _PROJECT_WIDTHS
    columns = {
        "project": _cell(Text(one_line(project), "blue"), max(least, min(int(width * _PROJECT_SHARE), most))),
        "agent": _cell(Text(one_line(entry.agent), "dim"), _AGENT_WIDTH),
        "age": Text(_age(row.updated_at).rjust(_AGE_WIDTH), "dim"),
    }
    facts = [cell for name, cell in columns.items() if width >= _SHOWN_FROM_WIDTH[name]]
    right = Text("  ").join([Text(), *facts]).append(" ")
    left = Text.assemble("> " if selected else "  ", *_badges(entry), one_line(row.title))
    line = _cell(left, max(width - right.cell_len, 1)) + right
    return Text.assemble((line.plain, "reverse")) if selected else line


def _badges(entry: Entry) -> list[tuple[str, str]]:
    badges = []
    if need := entry.need:
        badges.append((f"● {NEED_WORDS[need.need]}{'' if need.certain else '?'} ", NEED_STYLES[need.need]))
    elif live := entry.live:
        badges.append((f"● {live.state}{'' if live.certain else '?'} ", STATE_STYLES[live.state]))
    if entry.row.pinned_at is not None:
        badges.append(("★ ", "yellow"))
    if entry.row.archived:
        badges.append(("archived ", "dim"))
    return badges


def _age(moment: float | None) -> str:
    if moment is None:
        return "undated"
    seconds = time.time() - moment
    return "now" if seconds < 60 else duration(seconds)


def _cell(text: Text, width: int) -> Text:
    text.truncate(width, overflow="ellipsis", pad=True)
    return text

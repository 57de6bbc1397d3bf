"""The lines around the list: the filters, the count and the keys."""

from pathlib import Path

from rich.text import Text

from backtrail.base.paths import project_name, shorten_home
from backtrail.base.scrub import repair
from backtrail.base.text.prose import count
from backtrail.core.sessions.filters import NO_FILTERS
from backtrail.features.resume.entries import Listing, View
from backtrail.tui.rows import one_line

_LONGEST_FILTER = 24


def draw_filters(view: View, labels: dict[str, str], home: Path) -> Text:
    filters = (
        ("Tab", "agent", ", ".join(labels.get(name, name) for name in view.filters.sources)),
        ("^R", "project", view.filters.project and project_name(view.filters.project)),
        ("^D", "folder", view.filters.cwd and shorten_home(view.filters.cwd, home)),
    )
    line = Text("  ").join(
        Text.assemble((key, "bold"), (f" {name}: ", "dim"), (_tail(value), "bold cyan") if value else "all")
        for key, name, value in filters
    )
    if branch := view.filters.branch:
        line += Text.assemble(("  branch: ", "dim"), (_tail(branch), "bold cyan"))
    return line


def draw_count(listing: Listing) -> str:
    shown = len(listing.entries)
    if not listing.view.query.strip():
        return count(shown, "session")
    return f"best {shown} of {listing.total}" if listing.total > shown else f"{shown} found"


def draw_keys(verb: str, width: int) -> Text:
    """As many of the keys as fit, and always the way out."""
    keys = [
        ("Enter", verb),
        ("^Y", "copy command"),
        ("^T", "copy id"),
        ("^S", "pin"),
        ("^O", "hand off"),
        ("Shift+↑↓", "scroll preview"),
        ("Esc", "quit"),
    ]
    hints = [Text.assemble((key, "bold"), (f" {does}", "dim")) for key, does in keys]
    while (line := Text("  ").join(hints)).cell_len > width and len(hints) > 1:
        del hints[-2]
    return line


def why_empty(listing: Listing, *, is_reading: bool) -> str:
    view = listing.view
    if listing.problem:
        return repair(listing.problem)
    if is_reading:
        return "Nothing yet. Sessions appear here as they are read."
    if view.filters != NO_FILTERS:
        return "No session matches. Tab, ^R and ^D change the filters."
    if view.query.strip():
        return "No session matches. Try fewer or other words."
    return "No sessions found. `backtrail sources` shows where it looked."


def _tail(value: str) -> str:
    text = one_line(repair(value))
    return text if len(text) <= _LONGEST_FILTER else "…" + text[1 - _LONGEST_FILTER :]

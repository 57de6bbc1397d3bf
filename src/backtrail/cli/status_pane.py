"""The pane of `status --watch`: the queue, a selected row, and keys that act on it."""

import textwrap
import time
from collections.abc import Callable, Iterator
from functools import partial

from backtrail.base.scrub import repair
from backtrail.cli import status_actions as actions
from backtrail.cli.output import fit, style, width_of
from backtrail.cli.screen import Screen
from backtrail.cli.status_view import Row, footnotes, heading, room, row_blocks, rows_of
from backtrail.core.live.watch import POLL_SECONDS, Watcher
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.features.resume.successors import successors
from backtrail.model import Status

_KEYS = ("Enter go", "n next", "r resume", "h hand off", "d diff", "x done", "q quit")
_DIFF_KEYS = ("↑↓ scroll", "Space next page", "q back")
_MOST_WARNINGS = 2
_MOST_CHOICES = 8


def run_pane(workspace: Workspace, watcher: Watcher, looks: Iterator[Status]) -> None:
    # The watcher keeps the running sessions current, so a key need not wait for the rest to be read.
    workspace.freshness = None
    with Screen() as screen:
        pane = Pane(workspace, screen)
        for status in looks:
            pane.show(status)
            deadline = time.monotonic() + POLL_SECONDS
            while not pane.has_acted and (left := deadline - time.monotonic()) > 0:
                for key in screen.keys(left):
                    pane.press(key)
                    if pane.is_closed:
                        return
                    pane.draw()
            if pane.has_acted:
                watcher.look_again()


class Pane:
    def __init__(self, workspace: Workspace, screen: Screen) -> None:
        self.is_closed = self.has_acted = False
        self._workspace, self._screen = workspace, screen
        self._status = Status([], [], [])
        self._rows: list[Row] = []
        self._at = 0
        self._message = ""
        self._choices: dict[str, Callable[[], str]] = {}
        self._last_done: str | None = None
        self._diff: list[str] | None = None
        self._scrolled = 0

    def show(self, status: Status) -> None:
        """The selection stays with its session, so that a new row never takes a key meant for another."""
        selected = [row.subject.full_id for row in self._rows[self._at :][:1]]
        self._status, self._rows, self.has_acted = status, rows_of(status), False
        same = [at for at, row in enumerate(self._rows) if row.subject.full_id in selected]
        self._move_to(same[0] if same else self._at)
        self.draw()

    def press(self, key: str) -> None:
        choices, self._choices, self._message = self._choices, {}, ""
        try:
            if self._diff is not None:
                self._scroll(self._diff, key)
            elif act := choices.get(key) if choices else self._action(key):
                self._message, self.has_acted = act(), True
            elif not choices:
                self.is_closed = key == "q"
                self._move_to(self._at + {"up": -1, "down": 1}.get(key, 0))
        except BacktrailError as error:
            self._message = repair(str(error))

    def draw(self) -> None:
        width, height = room()
        footer = self._footer(width)
        space = max(1, height - len(footer))
        lines = self._table(width, space) if self._diff is None else self._diff[self._scrolled :][: space + 1]
        if len(lines) > space:
            lines[space - 1 :] = [style("…more below", dim=True)]
        # Wrapping is off, so the last column of a line that is too long shows its last character.
        lines = [f"{line}…" if width_of(line) > width else line for line in lines]
        self._screen.draw([*lines, *[""] * (space - len(lines)), *footer])

    def _action(self, key: str) -> Callable[[], str] | None:
        workspace, screen = self._workspace, self._screen
        if key == "n":
            return partial(actions.go_to, workspace, screen, None)
        if key == "u" and self._last_done:
            return partial(actions.mark_done, workspace, self._last_done, undo=True)
        if not self._rows:
            return None
        row = self._rows[self._at]
        full_id = row.subject.full_id
        by_key: dict[str, Callable[[], str]] = {
            "enter": partial(actions.go_to if row.session else actions.resume, workspace, screen, full_id),
            "r": partial(actions.resume, workspace, screen, full_id),
            "h": partial(self._ask_successor, row),
            "d": partial(self._open_diff, full_id),
            "x": partial(self._mark_done, full_id),
        }
        if key in ("h", "d", "x") and row.session and not row.session.source_path:
            return lambda: "It has no conversation yet."
        return by_key.get(key)

    def _ask_successor(self, row: Row) -> str:
        subject, live = row.subject, row.session.live if row.session else None
        hand_off = partial(actions.hand_off, self._workspace, self._screen, subject.full_id)
        installed = [each for each in successors(self._workspace, subject.full_id) if each.is_installed]
        offers = [
            *((each.label, each.source) for each in installed[:_MOST_CHOICES]),
            ("copy the brief", None),
        ]
        self._choices = {str(number): partial(hand_off, to) for number, (_, to) in enumerate(offers, 1)}
        menu = ", ".join(f"{number} {label}" for number, (label, _) in enumerate(offers, 1))
        is_busy = live and live.state in ("working", "waiting")
        caution = (
            f"{subject.agent} is still running there, so both may edit the same files. " if is_busy else ""
        )
        return f"{caution}Hand off to: {menu}. Any other key cancels."

    def _open_diff(self, full_id: str) -> str:
        self._diff, self._scrolled = actions.diff_lines(self._workspace, full_id), 0
        return ""

    def _mark_done(self, full_id: str) -> str:
        message, self._last_done = actions.mark_done(self._workspace, full_id), full_id
        return f"{message} u undoes this."

    def _scroll(self, lines: list[str], key: str) -> None:
        page = max(1, room().lines - len(self._footer(room().columns)) - 1)
        step = {"up": -1, "down": 1, "page up": -page, "page down": page}.get(key, 0)
        self._scrolled = max(0, min(self._scrolled + step, len(lines) - page))
        if key in ("q", "d", "escape"):
            self._diff = None

    def _move_to(self, at: int) -> None:
        self._at = max(0, min(at, len(self._rows) - 1))

    def _table(self, width: int, space: int) -> list[str]:
        """Rows above the selected one give way until it is in view."""
        top, blocks = heading(self._status), list(row_blocks(self._rows, width - 2))
        first = 0
        while first < self._at and len(top) + sum(map(len, blocks[first : self._at + 1])) >= space:
            first += 1
        if first:
            top[-1] = style(f"…{first} more above", dim=True)
        lines = [
            ("> " if self._screen.has_keys and at == self._at and not number else "  ") + line
            for at, block in enumerate(blocks[first:], first)
            for number, line in enumerate(block)
        ]
        return top + lines + footnotes(self._workspace, self._status, width)

    def _footer(self, width: int) -> list[str]:
        lines = [style(fit(each, width), fg="yellow") for each in self._workspace.warnings[-_MOST_WARNINGS:]]
        lines += [style(line, bold=True) for line in textwrap.wrap(self._message, width)]
        keys = _DIFF_KEYS if self._diff is not None else _KEYS if self._screen.has_keys else ("Ctrl-C quit",)
        # A key and its meaning stay on one line.
        hints = textwrap.wrap("  ".join(key.replace(" ", "\xa0") for key in keys), width)
        return lines + [style(line.replace("\xa0", " "), dim=True) for line in hints]

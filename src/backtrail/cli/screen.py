"""A full-screen terminal that is read key by key. It costs nothing between keys, unlike the picker's."""

import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

import click

from backtrail.base.regexes import regex

# The alternate screen, with no cursor and no wrapping. Pasted text is bracketed, so that it presses no keys.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h", "\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
_HOME, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"
_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_KEY = regex(r"\x1b\[[0-9;]*[~A-Za-z]|\x1bO.|\x1b?.", re.DOTALL)
_NAMES = {
    "up": ("\x1b[A", "\x1bOA", "\xe0H", "k"),
    "down": ("\x1b[B", "\x1bOB", "\xe0P", "j"),
    "page up": ("\x1b[5~", "\xe0I", "b"),
    "page down": ("\x1b[6~", "\xe0Q", " "),
    "enter": ("\r", "\n"),
    "escape": ("\x1b",),
}
_NAME_OF = {code: name for name, codes in _NAMES.items() for code in codes}


class Screen:
    def __init__(self) -> None:
        self.has_keys = sys.stdin.isatty()
        self._undo = ExitStack()
        self._shown: list[str] | None = None
        self._is_pasting = False

    def __enter__(self) -> Self:
        if self.has_keys and sys.platform != "win32":
            import termios
            import tty

            self._undo.callback(termios.tcsetattr, 0, termios.TCSANOW, termios.tcgetattr(0))
            tty.setcbreak(0)
            self._undo.callback(signal.signal, signal.SIGTSTP, signal.signal(signal.SIGTSTP, self._suspend))
        self._undo.callback(click.echo, _LEAVE, nl=False)
        click.echo(_ENTER, nl=False)
        self._shown = None
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """While another program has the terminal."""
        self._undo.close()
        try:
            yield
        finally:
            self.__enter__()

    def _suspend(self, number: int, _frame: object) -> None:
        """Ctrl-Z gives the shell its terminal back, and `fg` takes it again."""
        with self.lent():
            signal.raise_signal(number)

    def draw(self, lines: list[str]) -> None:
        if lines != self._shown:
            self._shown = lines
            click.echo(_HOME + "\n".join(_CLEAR_LINE + line for line in lines) + _CLEAR_BELOW, nl=False)

    def keys(self, seconds: float) -> list[str]:
        """Those pressed so far, after waiting up to `seconds` for the first."""
        if not self.has_keys:
            time.sleep(seconds)
            return []
        keys = []
        for code in _read_codes(seconds):
            if code in (_PASTE_START, _PASTE_END):
                self._is_pasting = code == _PASTE_START
            elif not self._is_pasting:
                keys.append(_NAME_OF.get(code, code))
        return keys


if sys.platform == "win32":
    import msvcrt

    def _read_codes(seconds: float) -> list[str]:
        deadline = time.monotonic() + seconds
        while not msvcrt.kbhit():
            if time.monotonic() >= deadline:
                return []
            time.sleep(0.05)
        return [click.getchar()]

else:
    import select

    def _read_codes(seconds: float) -> list[str]:
        if not select.select([0], [], [], seconds)[0]:
            return []
        if not (typed := os.read(0, 4096)):
            raise KeyboardInterrupt  # the terminal was closed
        return _KEY.findall(typed.decode(errors="replace"))

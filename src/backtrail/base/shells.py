"""A command as one line that is safe to paste: for a POSIX shell, or on Windows for PowerShell."""

import re
import shlex
import sys
from collections.abc import Sequence
from itertools import takewhile

from backtrail.base.regexes import regex

_PLAIN_WORD = regex(r"-{0,2}[A-Za-z][\w-]*", re.ASCII)
# PowerShell takes the typographic forms for quotes too.
_SINGLE_QUOTE = regex("['\u2018-\u201b]")


def shell_command(argv: Sequence[str], cwd: str | None, host: str | None = None) -> str:
    if host:
        argv, cwd = through_ssh(argv, cwd, host), None
    return _powershell_line(argv, cwd) if sys.platform == "win32" else _posix_line(argv, cwd)


def through_ssh(argv: Sequence[str], cwd: str | None, host: str) -> list[str]:
    return ["ssh", "-t", "--", host, _posix_line(argv, cwd)]


def split_env(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """The settings of a leading `env NAME=value`, and the command that follows them."""
    if argv[0] != "env":
        return [], list(argv)
    settings = list(takewhile(lambda word: "=" in word, argv[1:]))
    return settings, list(argv[1 + len(settings) :])


def _posix_line(argv: Sequence[str], cwd: str | None) -> str:
    return f"cd {shlex.quote(cwd)} && {shlex.join(argv)}" if cwd else shlex.join(argv)


def _powershell_line(argv: Sequence[str], cwd: str | None) -> str:
    settings, command = split_env(argv)
    steps = [f"Set-Location -LiteralPath {_quote(cwd)} -ErrorAction Stop"] if cwd else []
    for setting in settings:
        name, _, value = setting.partition("=")
        steps.append(f"$env:{name} = {_quote(value)}")
    words = (word if _PLAIN_WORD.fullmatch(word) else _quote(word) for word in command)
    return "; ".join([*steps, f"& {' '.join(words)}"])


def _quote(text: str) -> str:
    return "'" + _SINGLE_QUOTE.sub(r"\g<0>\g<0>", text) + "'"

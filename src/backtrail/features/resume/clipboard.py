"""Copying text, on a desktop, in tmux or over SSH."""

import subprocess
from base64 import b64encode
from collections.abc import Mapping

from backtrail.base.log import log_ignored
from backtrail.errors import BacktrailError

_TIMEOUT_SECONDS = 3
_COPIERS = (
    ("pbcopy",),
    ("wl-copy",),
    ("xclip", "-selection", "clipboard"),
    ("xsel", "--clipboard", "--input"),
    ("clip.exe",),
)
_TMUX = ("tmux", "load-buffer", "-w", "-")


def copy_text(text: str, env: Mapping[str, str]) -> str:
    """Returns the route taken: a program's name, or "terminal" for OSC 52, which cannot confirm it."""
    # Over SSH, the clipboard that matters is at the other end.
    copiers = () if env.get("SSH_CONNECTION") and not env.get("DISPLAY") else _COPIERS
    for argv in (*copiers, *([_TMUX] if env.get("TMUX") else [])):
        if _pipe(argv, text.encode("utf-16-le" if argv[0] == "clip.exe" else "utf-8"), env):
            return argv[0]
    try:
        with open("/dev/tty", "wb", buffering=0) as terminal:
            terminal.write(b"\x1b]52;c;" + b64encode(text.encode()) + b"\a")
    except OSError:
        raise BacktrailError(
            "There is no clipboard here. Install wl-clipboard, xclip or xsel, or use --print."
        ) from None
    return "terminal"


def _pipe(argv: tuple[str, ...], content: bytes, env: Mapping[str, str]) -> bool:
    # A copier stays behind to serve the selection, and would hold an output pipe open.
    quiet = subprocess.DEVNULL
    try:
        done = subprocess.run(
            argv, input=content, env=env, stdout=quiet, stderr=quiet, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        log_ignored()
        return False
    return done.returncode == 0

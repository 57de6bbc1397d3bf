"""Desktop notifications."""

import html
import shutil
import subprocess
from contextlib import ExitStack
from typing import Self

from backtrail.base.locks import exclusive
from backtrail.base.log import log_ignored
from backtrail.core.live.notices import Notice
from backtrail.core.workspace import Workspace

_TIMEOUT_SECONDS = 3
# The texts are arguments, never part of the script.
_APPLE_SCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
_SCRIPT_EDITOR_HINT = "If no notification appears, allow Script Editor in System Settings > Notifications."


class Notifier:
    """Of several at once, such as a watch and a server, the first to notify does so until it ends."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._held = ExitStack()
        self._has_turn = False

    def send(self, notice: Notice) -> bool:
        """False if the desktop could not be reached, which a warning explains."""
        if not self._take_turn():
            return True
        env = self._workspace.env
        # Linux notification servers read the body as markup, and notify-send expands backslashes in it.
        markup = html.escape(notice.body, quote=False).replace("\\", "\\\\")
        commands = (
            ["notify-send", "--app-name=backtrail", "--", notice.headline, markup],
            ["osascript", "-e", _APPLE_SCRIPT, "--", notice.headline, notice.body],
        )
        installed = [command for command in commands if shutil.which(command[0], path=env.get("PATH"))]
        if used := next((command[0] for command in installed if _succeeds(command, env)), None):
            if used == "osascript":  # it succeeds even when macOS shows nothing
                self._workspace.warn(_SCRIPT_EDITOR_HINT)
            return True
        self._workspace.warn(
            f"{installed[0][0]} could not show a notification. Run backtrail inside your desktop session."
            if installed
            else "Desktop notifications need notify-send. Install libnotify-bin or libnotify."
        )
        return False

    def _take_turn(self) -> bool:
        if not self._has_turn:
            self._held.close()
            self._has_turn = self._held.enter_context(
                exclusive(self._workspace.paths.data / "notify-lock", 0)
            )
        return self._has_turn

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()


def _succeeds(command: list[str], env: dict[str, str]) -> bool:
    try:
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        log_ignored()
        return False
    return done.returncode == 0

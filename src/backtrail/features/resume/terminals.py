"""Raising the tab of kitty, WezTerm, iTerm2 or Terminal that a process runs in, or its window on Windows."""

import sys
from collections.abc import Callable, Mapping

from backtrail.features.resume.process_terminal import ProcessTerminal, sockets_of
from backtrail.features.resume.programs import output_of
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.values import mappings

_ITERM_SCRIPT = """on run argv
tell application id "com.googlecode.iterm2"
repeat with w in windows
repeat with t in tabs of w
repeat with s in sessions of t
if tty of s is item 1 of argv then
select w
select t
select s
activate
return "found"
end if
end repeat
end repeat
end repeat
end tell
end run"""

_TERMINAL_SCRIPT = """on run argv
tell application "Terminal"
repeat with w in windows
repeat with t in tabs of w
if tty of t is item 1 of argv then
set selected of t to true
set index of w to 1
activate
return "found"
end if
end repeat
end repeat
end tell
end run"""

_PARTLY = {
    "WezTerm": "Selected its WezTerm tab. WezTerm cannot raise a window, so switch to it if it is hidden.",
    "Windows": "Raised its terminal's window. If that has several tabs, pick the session's.",
}


def focus_terminal(where: ProcessTerminal, env: Mapping[str, str]) -> str | None:
    """The terminal's name if its tab was raised."""
    for label, prefixes, focus in _TERMINALS:
        if (pid := where.under(*prefixes)) and focus(pid, where, env):
            return label
    return "Windows" if sys.platform == "win32" and _raise_on_windows(where, env) else None


def went_to(terminal: str) -> str:
    """What `focus_terminal` did there, which is not all that was wanted everywhere."""
    return _PARTLY.get(terminal, f"Went to its {terminal} tab.")


def why_not_raised(where: ProcessTerminal) -> str:
    if where.under("kitty"):
        return "Set `allow_remote_control` and `listen_on` in kitty.conf."
    if where.under("wezterm"):
        return "Check that `wezterm` is on PATH, and that `wezterm cli list` shows the pane."
    if where.under("iterm", "terminal"):
        return (
            f"Let the app that runs backtrail control {'iTerm2' if where.under('iterm') else 'Terminal'}, "
            "in System Settings > Privacy & Security > Automation."
        )
    if sys.platform == "win32":
        return "Switch to it by hand."
    return "Switch to it by hand, or run agents in tmux, kitty, WezTerm, iTerm2 or Terminal."


def _kitty(pid: int, where: ProcessTerminal, env: Mapping[str, str]) -> bool:
    # Without a socket, kitty listens only to the programs in its own windows.
    routes = [["--to", f"unix:{socket}"] for socket in sockets_of(pid)]
    for route in routes + ([[]] if env.get("KITTY_PID") == str(pid) else []):
        for frame in mappings(decode_embedded(output_of(["kitty", "@", *route, "ls"], env))):
            for window in (
                each for tab in mappings(frame.get("tabs")) for each in mappings(tab.get("windows"))
            ):
                if window.get("pid") in where.lineage:
                    command = ["kitty", "@", *route, "focus-window", "--match", f"id:{window.get('id')}"]
                    return output_of(command, env) is not None
    return False


def _wezterm(pid: int, where: ProcessTerminal, env: Mapping[str, str]) -> bool:
    control = ["wezterm", "cli", "--no-auto-start"]
    for route in [{**env, "WEZTERM_UNIX_SOCKET": socket} for socket in sockets_of(pid)] or [dict(env)]:
        for pane in mappings(decode_embedded(output_of([*control, "list", "--format", "json"], route))):
            if where.tty and pane.get("tty_name") == where.tty:
                done = output_of([*control, "activate-pane", "--pane-id", str(pane.get("pane_id"))], route)
                if done is not None and sys.platform == "darwin":
                    output_of(["open", "-a", "WezTerm"], env)  # activating a pane raises nothing
                return done is not None
    return False


def _raise_on_windows(where: ProcessTerminal, env: Mapping[str, str]) -> bool:
    """The nearest process that has a window is the terminal."""
    pids = ",".join(str(pid) for pid, name in where.lineage.items() if name != "explorer.exe")
    script = (
        "$shell = New-Object -ComObject WScript.Shell; "
        f"foreach ($id in @({pids})) {{ if ($shell.AppActivate($id)) {{ 'found'; break }} }}"
    )
    return "found" in (output_of(["powershell", "-NoProfile", "-Command", script], env) or "")


def _by_script(script: str) -> Callable[[int, ProcessTerminal, Mapping[str, str]], bool]:
    def focus(_pid: int, where: ProcessTerminal, env: Mapping[str, str]) -> bool:
        return bool(where.tty and "found" in (output_of(["osascript", "-e", script, where.tty], env) or ""))

    return focus


_TERMINALS = (
    ("kitty", ("kitty",), _kitty),
    ("WezTerm", ("wezterm",), _wezterm),
    ("iTerm2", ("iterm",), _by_script(_ITERM_SCRIPT)),
    ("Terminal", ("terminal",), _by_script(_TERMINAL_SCRIPT)),
)

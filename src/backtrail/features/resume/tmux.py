"""Going to a process's tmux pane."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from backtrail.base.shells import split_env
from backtrail.features.resume.process_terminal import ProcessTerminal, sockets_of
from backtrail.features.resume.programs import output_of
from backtrail.model import Launch

# Otherwise the window would close on an error before anyone could read it.
_HOLD_ON_FAILURE = '"$@" || { printf "\\nExit code %s. Enter closes this window." $?; read -r _; }'


class Pane(NamedTuple):
    socket: str
    id: str
    session_id: str
    label: str

    def argv(self, *arguments: str) -> list[str]:
        return ["tmux", "-S", self.socket, *arguments]


def find_pane(where: ProcessTerminal, env: Mapping[str, str]) -> Pane | None:
    """Only the server above the process is asked, whichever socket it was given."""
    server = where.under("tmux")
    layout = "#{pane_pid} #{pane_id} #{session_id} #{session_name}:#{window_index}.#{pane_index}"
    for socket in sockets_of(server) if server else ():
        for line in (
            output_of(["tmux", "-u", "-S", socket, "list-panes", "-a", "-F", layout], env) or ""
        ).split("\n"):
            match line.split(" ", 3):
                case [pid, pane_id, session_id, label] if pid.isdigit() and int(pid) in where.lineage:
                    return Pane(socket, pane_id, session_id, label)
    return None


def show_pane(pane: Pane, env: Mapping[str, str], *, can_attach: bool) -> int | None:
    """Select the pane, and return the pid of the client that now shows it, if any does."""
    output_of(pane.argv("select-window", "-t", pane.id, ";", "select-pane", "-t", pane.id), env)
    listing = output_of(
        pane.argv("list-clients", "-F", "#{client_activity} #{client_pid} #{session_id} #{client_name}"), env
    )
    newest_first = sorted((line.split(" ", 3) for line in (listing or "").splitlines()), reverse=True)
    clients = [(int(pid), session_id, name) for _, pid, session_id, name in newest_first]
    is_inside = env.get("TMUX", "").rsplit(",", 2)[0] == pane.socket
    if can_attach and not is_inside and "SSH_TTY" in env:
        return (
            None  # whatever client is attached here, it is not the screen of someone who has just logged in
        )
    # From inside, the client used last is the user's own. From outside, leave other sessions' clients be.
    showing = [] if is_inside else [client for client in clients if client[1] == pane.session_id]
    for pid, _, name in (showing or (clients if is_inside or not can_attach else []))[:1]:
        if output_of(pane.argv("switch-client", "-c", name, "-t", pane.id), env) is not None:
            return pid
    return None


def open_window(launch: Launch, env: Mapping[str, str]) -> bool:
    """Start it in a new window of the tmux that this process runs in. False if there is none."""
    if not env.get("TMUX"):
        return False
    # tmux expands `#` in the folder, and takes a final `;` in any word for the end of its command.
    folder = ["-c", launch.cwd.replace("#", "##")] if launch.cwd else []
    name = os.path.basename(split_env(launch.argv)[1][0]).replace("#", "##")
    command = ["-n", name, *folder, "--", "sh", "-c", _HOLD_ON_FAILURE, "sh", *launch.argv]
    words = [f"{word[:-1]}\\;" if word.endswith(";") else word for word in command]
    return output_of(["tmux", "new-window", *words], env) is not None

"""Where a process sits: its terminal device and the programs above it."""

import sys
from typing import NamedTuple

import psutil

from backtrail.base.log import ignoring, log_ignored

_EDITORS = ("code", "cursor", "windsurf", "vscodium")


class ProcessTerminal(NamedTuple):
    """`lineage` is the process and its ancestors, nearest first, as pid and lower-case name."""

    tty: str | None
    lineage: dict[int, str]

    def under(self, *prefixes: str) -> int | None:
        return next((pid for pid, name in self.lineage.items() if name.startswith(prefixes)), None)

    @property
    def is_in_terminal(self) -> bool:
        """Windows has no terminal devices. There, an agent that its editor did not start is in one."""
        if sys.platform != "win32":
            return bool(self.tty)
        parents = list(self.lineage.values())[1:]
        return bool(parents) and not parents[0].startswith(_EDITORS)


def terminal_of(pid: int) -> ProcessTerminal:
    tty, lineage = None, {}
    with ignoring(psutil.Error, SystemError):  # on macOS, reading a long name can raise the latter
        process = psutil.Process(pid)
        tty = _device(process) if psutil.POSIX else None
        for each in (process, *process.parents()):
            lineage[each.pid] = each.name().lower()
    return ProcessTerminal(tty, lineage)


def _device(process: psutil.Process) -> str | None:
    # psutil 7 lists the devices only once, so a server would miss every terminal opened after that.
    listing = getattr(sys.modules.get("psutil._psposix"), "get_terminal_map", None)
    if forget := getattr(listing, "cache_clear", None):
        forget()
    return process.terminal()


def sockets_of(pid: int) -> list[str]:
    """The Unix sockets that a terminal program listens on, which says how to reach that very one."""
    try:
        addresses = [link.laddr for link in psutil.Process(pid).net_connections("unix")]
    except psutil.Error:
        log_ignored()
        return []
    return list(dict.fromkeys(str(address) for address in addresses if address))

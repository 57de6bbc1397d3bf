"""Where a process sits: its terminal device and the programs above it."""

from contextlib import suppress
from typing import NamedTuple

import psutil


class ProcessTerminal(NamedTuple):
    """`lineage` is the process and its ancestors, nearest first, as pid and lower-case name."""

    tty: str | None
    lineage: dict[int, str]

    def under(self, *prefixes: str) -> int | None:
        return next((pid for pid, name in self.lineage.items() if name.startswith(prefixes)), None)


def terminal_of(pid: int) -> ProcessTerminal:
    tty, lineage = None, {}
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        tty = process.terminal() if psutil.POSIX else None
        for each in (process, *process.parents()):
            lineage[each.pid] = each.name().lower()
    return ProcessTerminal(tty, lineage)


def sockets_of(pid: int) -> list[str]:
    """The Unix sockets that a terminal program listens on, which says how to reach that very one."""
    try:
        addresses = [link.laddr for link in psutil.Process(pid).net_connections("unix")]
    except psutil.Error:
        return []
    return list(dict.fromkeys(str(address) for address in addresses if address))

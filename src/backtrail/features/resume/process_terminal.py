"""Where a process sits: its terminal device and the programs above it."""

from typing import NamedTuple

import psutil

from backtrail.base.log import ignoring, log_ignored


class ProcessTerminal(NamedTuple):
    """`lineage` is the process and its ancestors, nearest first, as pid and lower-case name."""

    tty: str | None
    lineage: dict[int, str]

    def under(self, *prefixes: str) -> int | None:
        return next((pid for pid, name in self.lineage.items() if name.startswith(prefixes)), None)


def terminal_of(pid: int) -> ProcessTerminal:
    tty, lineage = None, {}
    with ignoring(psutil.Error):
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
        log_ignored()
        return []
    return list(dict.fromkeys(str(address) for address in addresses if address))

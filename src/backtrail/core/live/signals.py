"""Which sessions are running: each source's own word, or else a guess from the process list."""

import os
from typing import NamedTuple

from backtrail.base.processes.table import Process, clients, own_processes
from backtrail.core.live.guess import guess_signals
from backtrail.core.workspace import Workspace
from backtrail.sources.base import URGENCY, LiveSignal, Source

Identity = tuple[str, str]


class Survey(NamedTuple):
    """What can be seen without the store.

    `programs` holds, by source, the processes of silent agents, and `leftovers` what killed processes left.
    """

    reported: dict[Identity, LiveSignal]
    programs: dict[str, list[Process]]
    leftovers: dict[Identity, LiveSignal]


def live_signals(workspace: Workspace) -> dict[Identity, LiveSignal]:
    """By (source, id). A guess can only name a session that is stored."""
    return settle(workspace, survey(workspace))


def settle(workspace: Workspace, seen: Survey) -> dict[Identity, LiveSignal]:
    return guess_signals(workspace, seen.programs) | seen.reported


def survey(workspace: Workspace) -> Survey:
    reported: dict[Identity, LiveSignal] = {}
    leftovers: dict[Identity, LiveSignal] = {}
    silent: list[Source] = []
    speaking: set[str] = set()
    for source in workspace.sources.present():
        if source.root.host:
            continue  # its pids and locks mean nothing here
        try:
            found = source.live()
            if found is not None:
                speaking.add(source.name)
            elif source.programs and any(map(os.path.exists, source.folders())):
                silent.append(source)
            for signal in found or ():
                if signal.died:
                    leftovers[source.name, signal.id] = signal
                    continue
                # Of two processes on one session, the one that needs the user counts.
                rival = reported.get((source.name, signal.id))
                if rival is None or URGENCY[signal.state] < URGENCY[rival.state]:
                    reported[source.name, signal.id] = signal
        except Exception as error:  # a fault in one source must cost that source only
            workspace.warn(f"{source.name}: cannot tell what is running ({type(error).__name__}: {error}).")
    silent = [source for source in silent if source.name not in speaking]
    table = own_processes() if silent else []
    running = {source.name: clients(table, source.programs, source.service_commands) for source in silent}
    programs = {name: processes for name, processes in running.items() if processes}
    return Survey(reported, programs, leftovers)

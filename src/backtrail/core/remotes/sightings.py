"""What was last seen running on each remote. It is kept in a file, so that a status line waits for no one."""

import time
from pathlib import Path

import msgspec
from msgspec import Struct, field, json

from backtrail.base.log import log_ignored
from backtrail.base.paths import Paths, write_private
from backtrail.core.workspace import Workspace
from backtrail.model import Live, Status

# After this long without word, what runs on a machine is unknown.
VALID_SECONDS = 20


class Sighting(Struct):
    """`status` is what ran on the machine at `seen_at`. `problem` is why a later look failed."""

    name: str
    seen_at: float | None = None
    status: Status | None = None
    problem: str | None = None

    @property
    def current(self) -> Status | None:
        is_recent = abs(time.time() - (self.seen_at or 0)) <= VALID_SECONDS
        return self.status if is_recent and not self.problem else None


class Report(Struct):
    """One look at a remote: an SSH host is one machine, and a hub knows of any number."""

    looked_at: float = 0
    timed_out: bool = False
    scrubber: str = ""
    machines: list[Sighting] = field(default_factory=list)
    # The process that keeps it current, if one does.
    watcher: int | None = None


def load(paths: Paths, remote: str) -> Report:
    try:
        return json.decode(file_of(paths, remote).read_bytes(), type=Report)
    except (OSError, msgspec.MsgspecError):
        log_ignored()
        return Report()


def save(paths: Paths, remote: str, report: Report) -> None:
    write_private(file_of(paths, remote), json.encode(report))


def discard(paths: Paths, remote: str | None = None) -> None:
    """Without a name, those of all remotes."""
    for file in paths.data.glob(file_of(paths, remote or "*").name):
        file.unlink(missing_ok=True)


def file_of(paths: Paths, remote: str) -> Path:
    return paths.data / f"running-on-{remote}.json"


def other_machines(workspace: Workspace) -> list[Sighting]:
    """Every other machine that sessions are read from, each once. A root with a host is never seen."""
    from backtrail.core.remotes.listing import load_remotes

    found = {root.host: Sighting(root.host) for root in workspace.settings.roots if root.host}
    for remote in load_remotes(workspace.paths):
        report = load(workspace.paths, remote.name)
        machines = report.machines if report.scrubber == workspace.clean.version else []
        for sighting in machines or ([] if remote.is_hub else [Sighting(remote.name)]):
            if sighting.current or sighting.name not in found:
                found[sighting.name] = sighting
    return list(found.values())


class Elsewhere:
    """What can be said of sessions that have a host."""

    def __init__(self, workspace: Workspace) -> None:
        statuses = {each.name: status for each in other_machines(workspace) if (status := each.current)}
        self._hosts = statuses.keys()
        self._live = {
            (session.source, session.id): session.live
            for status in statuses.values()
            for session in status.sessions
        }

    def live(self, source: str, session_id: str) -> Live | None:
        return self._live.get((source, session_id))

    def is_seen(self, host: str) -> bool:
        """If not, an unfinished session there may be running, and must not be called stopped."""
        return host in self._hosts

"""Asking the remotes what runs there: once with a short deadline, or for as long as someone watches."""

import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from datetime import datetime

import msgspec
from msgspec import msgpack

from backtrail.base.log import log_ignored
from backtrail.base.processes.table import read_process
from backtrail.base.scrub import repair
from backtrail.core.remotes import hub, sightings
from backtrail.core.remotes.listing import Remote, RemoteError, load_remotes, this_machine
from backtrail.core.remotes.messages import GetStatus
from backtrail.core.remotes.shared_ids import SharedIds
from backtrail.core.remotes.sightings import Report, Sighting
from backtrail.core.remotes.ssh import Link
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.model import Status
from backtrail.store import sync_state
from backtrail.store.bundles import Name
from backtrail.store.database import Store

DEADLINE_SECONDS = 3

_POLL_SECONDS = 0.7
_SAVE_SECONDS = 5
_RETRY_SECONDS = 10
_ANSWER_SECONDS = 15
# A machine that used up the whole deadline is not waited for again so soon.
_SHUN_SECONDS = 60
_UNWATCHED_SECONDS = 10
# Rows are found by these, or they are words of our own.
_PLAIN = ("id", "short_id", "source", "session_id", "session_ids", "subagent_ids", "state", "need", "kind")
_PROSE = ("title", "native_title", "detail", "text", "pin_note")


class Lookout:
    """One thread and one connection for each remote. They end when `keep` is no longer called."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._threads: dict[str, _Look] = {}
        self.kept_at = 0.0
        self.own_status: Status | None = None

    def keep(self, own_status: Status | None) -> None:
        """Call it at each poll. `own_status` goes to the hubs as this machine's heartbeat."""
        self.kept_at, self.own_status = time.monotonic(), own_status
        remotes = {remote.name: remote for remote in load_remotes(self._workspace.paths)}
        for name in self._threads.keys() - remotes.keys():
            self._threads.pop(name).stop()
        for name, remote in remotes.items():
            if name not in self._threads or not self._threads[name].is_alive():
                self._threads[name] = _Look(self._workspace, remote, self)
                self._threads[name].start()


def start_looking(workspace: Workspace) -> Callable[[], None]:
    """Ask each remote once, in the background. Call the result to wait, until the deadline at most."""
    looks = []
    for remote in load_remotes(workspace.paths):
        last = sightings.load(workspace.paths, remote.name)
        # What a watch keeps current needs no asking.
        is_watched = last.watcher and read_process(last.watcher)
        trusted = _SHUN_SECONDS if last.timed_out else _SAVE_SECONDS + 1 if is_watched else 0
        if not 0 <= time.time() - last.looked_at < trusted:
            looks.append(_Look(workspace, remote, None))
            looks[-1].start()
    deadline = time.monotonic() + DEADLINE_SECONDS

    def wait() -> None:
        for look in looks:
            look.join(max(0, deadline - time.monotonic()))
            if look.is_alive():
                look.stop()
                look.note_failure(f"It did not answer within {DEADLINE_SECONDS} s.", timed_out=True)

    return wait


class _Look(threading.Thread):
    """It touches nothing of the workspace that belongs to one thread."""

    def __init__(self, workspace: Workspace, remote: Remote, lookout: Lookout | None) -> None:
        super().__init__(daemon=True)
        self._workspace, self._remote, self._lookout = workspace, remote, lookout
        self._stopping = threading.Event()
        self._link: Link | None = None
        self._saved = Report()

    def stop(self) -> None:
        self._stopping.set()
        if self._link:
            self._link.hang_up()

    def run(self) -> None:
        while True:
            try:
                with closing(self._at_hub() if self._remote.is_hub else self._over_ssh()) as looks:
                    for machines in looks:
                        self._save(machines)
                        if not self._goes_on(_POLL_SECONDS):
                            return
            except BacktrailError as error:
                if not self._stopping.is_set():
                    self.note_failure(str(error))
            if not self._goes_on(_RETRY_SECONDS):
                return

    def note_failure(self, problem: str, *, timed_out: bool = False) -> None:
        name, problem = self._remote.name, self._workspace.clean.path(problem)
        known = sightings.load(self._workspace.paths, name).machines or [Sighting(name)]
        self._save([Sighting(each.name, each.seen_at, None, problem) for each in known], timed_out=timed_out)

    def _goes_on(self, pause: float) -> bool:
        if not self._lookout or self._stopping.wait(pause):
            return False
        return time.monotonic() - self._lookout.kept_at < _UNWATCHED_SECONDS

    def _save(self, machines: list[Sighting], *, timed_out: bool = False) -> None:
        def news(seen: list[Sighting]) -> list[object]:
            return [(each.name, each.status, each.problem) for each in seen]

        if (
            news(machines) != news(self._saved.machines)
            or time.time() - self._saved.looked_at > _SAVE_SECONDS
        ):
            rules, watcher = self._workspace.clean.version, os.getpid() if self._lookout else None
            self._saved = Report(time.time(), timed_out, rules, machines, watcher)
            try:
                sightings.save(self._workspace.paths, self._remote.name, self._saved)
            except BacktrailError:  # as in an agent's sandbox
                log_ignored()

    def _over_ssh(self) -> Generator[list[Sighting], None, None]:
        with Link(self._remote, self._workspace.env) as self._link:
            while True:
                status = self._link.call(GetStatus(), Status, _ANSWER_SECONDS)
                yield [Sighting(self._remote.name, time.time(), self._cleaned(status))]

    def _at_hub(self) -> Generator[list[Sighting], None, None]:
        own = this_machine(self._workspace.paths, self._workspace.settings)
        sent, sent_at = None, 0.0
        with hub.connected(self._remote, self._workspace.env) as connection:
            while True:
                status = self._lookout and self._lookout.own_status
                if status and (status != sent or time.monotonic() - sent_at > _SAVE_SECONDS):
                    sent, sent_at = status, time.monotonic()
                    connection.execute(
                        """INSERT INTO backtrail.heartbeats (machine, name, beat_at, status)
                           VALUES (%s, %s, now(), %s) ON CONFLICT (owner, machine) DO UPDATE
                           SET name = excluded.name, beat_at = now(), status = excluded.status""",
                        (*own, msgpack.encode(SharedIds(self._workspace).sent_status(status))),
                    )
                # The age is by the hub's clock alone, since the machines' clocks may disagree.
                beats = connection.execute(
                    """SELECT machine, name, extract(epoch FROM now() - beat_at)::float, status
                       FROM backtrail.heartbeats
                       WHERE owner = current_user AND machine != %s AND beat_at > now() - interval '1 day'""",
                    (own.id,),
                ).fetchall()
                yield [self._heartbeat(*beat) for beat in beats]

    def _heartbeat(self, machine: str, name: str, age: float, content: bytes) -> Sighting:
        try:
            status = self._cleaned(msgpack.decode(content, type=Status))
            with closing(Store(self._workspace.paths.store)) as store:
                known_as = sync_state.machine_name(store, machine) or msgspec.convert(name, Name)
        except msgspec.MsgspecError as error:
            raise RemoteError(f"A heartbeat is malformed ({error}). Upgrade backtrail everywhere.") from None
        return Sighting(known_as, time.time() - age, status)

    def _cleaned(self, status: Status) -> Status:
        """What arrives is input: it passes this machine's rules too."""
        clean = self._workspace.clean

        def scrub(value: object, name: str = "") -> object:
            if isinstance(value, dict):
                return {key: scrub(each, key) for key, each in value.items()}
            if isinstance(value, list | tuple):
                return [scrub(each, name) for each in value]
            if not isinstance(value, str):
                return value
            if name in _PLAIN:
                return repair(value)
            return clean(value) if name in _PROSE else clean.path(value)

        try:
            return msgspec.convert(scrub(msgspec.to_builtins(status, builtin_types=[datetime])), Status)
        except msgspec.ValidationError as error:
            raise RemoteError(
                f"A `redact` pattern breaks its status ({error}). Narrow the pattern."
            ) from None

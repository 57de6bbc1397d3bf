"""The far side of an exchange over SSH, and the process that answers for it there."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import IO, Any

import msgspec
from msgspec import msgpack

from backtrail.core.live.watch import Watcher
from backtrail.core.remotes import messages as ask
from backtrail.core.remotes.listing import RemoteError, this_machine
from backtrail.core.remotes.shared_ids import SharedIds
from backtrail.core.remotes.ssh import GREETING, Answer, Link, receive, send
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.features.sync.arrivals import MAX_SESSION_BYTES
from backtrail.features.sync.exchange import BUCKETS, Parts
from backtrail.features.sync.own_side import OwnSide
from backtrail.store.bundles import Header, Integer, Key

# The other side may first have to read all its history.
_READING_SECONDS = 3600
_CALL_SECONDS = 300
_MESSAGE_BYTES = 4 << 20
_TOO_LARGE = f"a session is over the limit of {MAX_SESSION_BYTES >> 20} MB. Exclude its folder, or forget it."


def _batches(parts: Parts) -> Iterator[dict[int, bytes]]:
    batch: dict[int, bytes] = {}
    size = 0
    for name, data in parts.items():
        if batch and size + len(data) > _MESSAGE_BYTES:
            yield batch
            batch, size = {}, 0
        batch[name], size = data, size + len(data)
    if batch:
        yield batch


class SshSide:
    def __init__(self, link: Link) -> None:
        self._link = link

    def hello(self, *, read: bool) -> str:
        """The id of the machine there."""
        machine: str = self._call(ask.Hello(read), ask.MachineId, _READING_SECONDS)
        return machine

    def compare(self, digests: Sequence[int]) -> ask.Differences:
        return self._link.call(ask.Compare(list(digests)), ask.Differences, _CALL_SECONDS)

    def header(self, key: Key) -> Header | None:
        header: Header | None = self._call(ask.GetHeader(key), Header | None)
        return header if header and header.key == key else None

    def parts(self, key: Key, names: Sequence[int]) -> Parts:
        found: dict[int, bytes] = {}
        while lacking := [name for name in names if name not in found]:
            batch = self._call(ask.GetParts(key, lacking), dict[Integer, bytes])
            if not (arrived := {name: batch[name] for name in lacking if name in batch}):
                break
            found |= arrived
            if sum(map(len, found.values())) > MAX_SESSION_BYTES:
                raise RemoteError(_TOO_LARGE)
        return found

    def put(self, header: Header, parts: Parts, seen: int | None) -> bool:
        for batch in _batches(parts):
            self._call(ask.HoldParts(batch), None)
        return self._link.call(ask.Put(header), bool, _CALL_SECONDS)

    def finish(self) -> list[str]:
        """Why it left out any of our sessions."""
        return self._link.call(ask.Finish(), list[str], _READING_SECONDS)

    def _call(self, request: ask.Request, shape: Any, seconds: float = _CALL_SECONDS) -> Any:
        return self._link.call(request, shape, seconds)


def serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    """Answer until the other machine hangs up."""
    answers.write(GREETING)
    answers.flush()
    server = _Server()
    while True:
        value, problem = None, None
        try:
            value = server.answer(msgpack.decode(receive(requests), type=ask.AnyRequest))
        except EOFError:
            return
        except BacktrailError as error:
            problem = str(error)
        except msgspec.MsgspecError as error:
            problem = f"The request is malformed ({error}). Upgrade backtrail on both sides."
        send(answers, Answer(problem, msgspec.Raw(msgpack.encode(value))))
        if problem:
            return


class _Server:
    def __init__(self) -> None:
        self._held: dict[int, bytes] = {}

    @cached_property
    def _workspace(self) -> Workspace:
        workspace = Workspace()
        workspace.ensure_scrubbed()
        return workspace

    @cached_property
    def _side(self) -> OwnSide:
        return OwnSide(self._workspace)

    @cached_property
    def _watcher(self) -> Watcher:
        return Watcher(self._workspace, remotes=False)

    def answer(self, request: ask.AnyRequest) -> object:
        match request:
            case ask.Hello():
                if request.read:
                    self._workspace.refresh()
                return this_machine(self._workspace.paths, self._workspace.settings).id
            case ask.Compare() if len(request.digests) == BUCKETS:
                return self._side.compare(request.digests)
            case ask.GetHeader():
                return self._side.header(request.key)
            case ask.GetParts():
                return next(_batches(self._side.parts(request.key, request.names)), {})
            case ask.HoldParts():
                self._held |= request.parts
                if sum(map(len, self._held.values())) > MAX_SESSION_BYTES:
                    raise RemoteError(_TOO_LARGE)
                return None
            case ask.Put():
                parts, self._held = self._held, {}
                return self._side.put(request.header, parts)
            case ask.Finish():
                self._side.finish()
                return self._side.refused
            case ask.GetStatus():
                self._watcher.poll()
                assert self._watcher.status
                return SharedIds(self._workspace).sent_status(self._watcher.status)
        raise RemoteError("The request is not one that this backtrail knows. Upgrade it on both sides.")

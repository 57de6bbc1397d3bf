"""Running backtrail on another machine through the user's `ssh`, and talking over its standard streams."""

import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, Self, TypeVar

import msgspec
from msgspec import Struct, msgpack

from backtrail.base.log import ignoring
from backtrail.base.regexes import regex
from backtrail.base.text.prose import clip
from backtrail.core.remotes.listing import Remote, RemoteError
from backtrail.store.bundles import FORMAT

T = TypeVar("T")

MAX_MESSAGE_BYTES = 64 << 20
GREETING = b"backtrail-sync %d\n" % FORMAT

_GREETING = regex(rb"backtrail-sync (\d+)\n")
_MOST_NOISE_LINES = 200
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=10", "ServerAliveCountMax=3")
_CONNECT_SECONDS = 30


class Answer(Struct, array_like=True):
    problem: str | None
    value: msgspec.Raw


def send(stream: IO[bytes], message: Any) -> int:
    content = msgpack.encode(message)
    stream.write(len(content).to_bytes(4) + content)
    stream.flush()
    return len(content) + 4


def receive(stream: IO[bytes]) -> bytes:
    """Raises `EOFError` once the other side has gone."""
    size = int.from_bytes(_read(stream, 4))
    if size > MAX_MESSAGE_BYTES:
        raise RemoteError(
            f"it sent a message of {size >> 20} MB, and the limit is {MAX_MESSAGE_BYTES >> 20} MB. "
            "Check that nothing else writes to its output."
        )
    return _read(stream, size)


def _read(stream: IO[bytes], size: int) -> bytes:
    if len(content := stream.read(size)) < size:
        raise EOFError
    return content


def remote_command(remote: Remote, *arguments: str) -> str:
    """A shell that is not interactive often lacks the folder in which uv and pipx put programs."""
    program = remote.program or "backtrail"
    quoted = '"$HOME"/' + shlex.quote(program[2:]) if program.startswith("~/") else shlex.quote(program)
    line = f'PATH="$PATH:$HOME/.local/bin" exec {quoted} {shlex.join(arguments)}'
    return shlex.join(["sh", "-c", line])


class Link:
    """One connection. `traffic` counts the bytes in both directions."""

    def __init__(self, remote: Remote, env: Mapping[str, str]) -> None:
        self.traffic = 0
        self._remote, self._is_overdue = remote, False
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        options = [word for option in _OPTIONS for word in ("-o", option)]
        try:
            self._process = subprocess.Popen(
                ["ssh", "-T", *options, "--", remote.destination, remote_command(remote, "sync", "--serve")],
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
            )
        except OSError as error:
            self._errors.close()
            raise RemoteError(f"ssh cannot be run: {error.strerror}. Install OpenSSH's client.") from None
        assert self._process.stdin
        assert self._process.stdout
        self._out, self._in = self._process.stdin, self._process.stdout
        self._is_greeted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.hang_up()
        with ignoring(OSError), self._process, self._errors:
            pass

    def hang_up(self) -> None:
        """Any thread may call it. Each write over there is a transaction, so nothing is left half done."""
        self._process.kill()

    def call(self, request: Struct, shape: type[T], seconds: float) -> T:
        if not self._is_greeted:
            with self._within(_CONNECT_SECONDS):
                self._await_greeting()
        with self._within(seconds):
            self.traffic += send(self._out, request)
            content = receive(self._in)
            self.traffic += len(content) + 4
            answer = msgpack.decode(content, type=Answer)
            if answer.problem:
                raise RemoteError(f"it says: {clip(answer.problem, 500)}")
            return msgpack.decode(answer.value, type=shape)

    def _await_greeting(self) -> None:
        # A shell's start-up files may print something first.
        for _ in range(_MOST_NOISE_LINES):
            if not (line := self._in.readline(1000)):
                break
            if found := _GREETING.search(line):
                if (theirs := int(found[1])) != FORMAT:
                    where = "on this machine" if theirs > FORMAT else "there"
                    raise RemoteError(
                        f"it syncs in format {theirs}, not {FORMAT}. Upgrade backtrail {where}."
                    )
                self._is_greeted = True
                return
        raise EOFError

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        def give_up() -> None:
            self._is_overdue = True
            self.hang_up()

        timer = threading.Timer(seconds, give_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        except (EOFError, OSError):
            raise RemoteError(self._why_gone(seconds)) from None
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise RemoteError(
                f"its answer is malformed ({error}). Upgrade backtrail on both sides."
            ) from None
        finally:
            timer.cancel()

    def _why_gone(self, seconds: float) -> str:
        if self._is_overdue:
            return f"it did not answer within {seconds:.0f} s. Check that it is up, and sync again."
        with ignoring(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._errors.seek(0)
        said = " ".join(self._errors.read(4000).decode(errors="replace").split())
        if self._process.returncode in (126, 127):
            return (
                "backtrail was not found there. Install it, or add the remote again with "
                "`--program PATH`, its full path there."
            )
        if "No such command" in said:
            return "its backtrail is too old to sync. Upgrade it."
        if self._is_greeted:
            return "the connection was cut. What had arrived is kept: sync again."
        check = f"Check that `ssh {self._remote.destination}` logs in without asking anything."
        return f"ssh did not get through: {clip(said, 300) or 'it ended without a word.'} {check}"

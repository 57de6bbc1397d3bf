"""The process in which `serve` answers commands, one at a time.

It is a process of its own so that each command can have the caller's folder and streams to itself, and runs
the very code that the caller would have run. It ends when `serve` does, however that ends.
"""

import io
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from backtrail.base import subprocesses
from backtrail.base.locks import exclusive
from backtrail.base.log import ignoring
from backtrail.base.paths import Paths, find_paths
from backtrail.cli.main import run
from backtrail.cli.served import client
from backtrail.sources.entry_points import installed_plugins
from backtrail.sources.registry import BUILT_IN

_CALLER_SECONDS = 1
_LOCK_SECONDS = 2
# With the agents' own, these decide which folders a command reads and what it makes of them.
_VARIABLES = (
    *("HOME", "BACKTRAIL_HOME", "BACKTRAIL_DB", "BACKTRAIL_OFFLINE", "TZ", "WSL_DISTRO_NAME"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"),
    *("HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "OLLAMA_HOST"),
)


class Request(msgspec.Struct):
    """`terminals` says whether stdout and stderr are such. `looks` are the only variables that come over."""

    arguments: list[str]
    folder: str
    hook_input: bytes
    terminals: tuple[bool, bool]
    encoding: str
    size: tuple[int, int] | None
    looks: dict[str, str | None]


@contextmanager
def answering_commands() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    # Its own session keeps Ctrl-C from it. Should it fail, as on a disk without sockets, only speed is lost.
    with subprocess.Popen(
        subprocesses.python("-m", __name__),
        env=subprocesses.environment_with_our_imports(),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as child:
        try:
            yield
        finally:
            child.terminate()


class _Declined(BaseException):
    """The caller is to run the command itself."""


class _NoInput:
    """A pipe may stay open for as long as a build takes, and nobody else could be answered meanwhile."""

    def __getattr__(self, name: str) -> NoReturn:
        raise _Declined


class _Recorder(io.RawIOBase):
    def __init__(self, written: list[tuple[int, bytes]], descriptor: int, *, is_terminal: bool) -> None:
        self._written, self._descriptor, self._is_terminal = written, descriptor, is_terminal

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._is_terminal

    def write(self, content: Any) -> int:
        self._written.append((self._descriptor, bytes(content)))
        return len(content)


def _answer(request: Request) -> tuple[int, list[tuple[int, bytes]]]:
    looks = {name: request.looks.get(name) or "" for name in ("NO_COLOR", "COLUMNS")}
    if request.size:
        # Of the two, some views go by the variable and others by the terminal.
        if looks["COLUMNS"] not in ("", str(request.size[0])):
            raise _Declined
        looks["COLUMNS"] = str(request.size[0])
    if not client.can_be_served(request.arguments):
        raise _Declined
    written: list[tuple[int, bytes]] = []
    out, err = (
        io.TextIOWrapper(
            io.BufferedWriter(_Recorder(written, descriptor, is_terminal=is_terminal)),
            request.encoding,
            "replace",
        )
        for descriptor, is_terminal in enumerate(request.terminals, 1)
    )
    os.chdir(request.folder)
    os.environ.update(looks)
    client.put_on_stdin(request.hook_input)
    with out, err, redirect_stdout(out), redirect_stderr(err):
        code = run(request.arguments)
    return code, written


class _Code:
    """Notices an upgrade under a running server."""

    def __init__(self) -> None:
        files = Path(client.__file__).parents[2].rglob("*.py")
        self._stamps = {str(file): file.stat().st_mtime_ns for file in files}

    def has_changed(self) -> bool:
        try:
            return any(os.stat(file).st_mtime_ns != stamp for file, stamp in self._stamps.items())
        except OSError:
            return True


def _serve(paths: Paths, listener: socket.socket, lifeline: int) -> None:
    variables = [*_VARIABLES, *(name for agent in BUILT_IN.values() for name in agent.variables)]
    greeting, code = (client.own_installation(), client.values_of(variables)), _Code()
    while lifeline not in select.select([listener.fileno(), lifeline], [], [])[0] and not code.has_changed():
        with listener.accept()[0] as caller, ignoring(Exception, _Declined):
            # A plugin may go by variables that are not known here.
            if not installed_plugins(paths):
                caller.settimeout(_CALLER_SECONDS)
                client.send(caller, greeting)
                client.send(caller, _answer(msgspec.convert(marshal.loads(client.receive(caller)), Request)))
        os.chdir("/")  # so that the caller's disk can be ejected


def _main() -> None:
    paths, lifeline = find_paths(os.environ), os.dup(0)
    sys.stdin = _NoInput()
    # Of several servers on one data folder, the first answers, and another takes over when it ends.
    while True:
        with exclusive(paths.data / "commands-lock", 0) as won:
            if won:
                with _listening(paths.data) as listener:
                    _serve(paths, listener, lifeline)
                return
        if select.select([lifeline], [], [], _LOCK_SECONDS)[0]:
            return


@contextmanager
def _listening(folder: Path) -> Iterator[socket.socket]:
    (folder / client.SOCKET_NAME).unlink(missing_ok=True)
    os.umask(0o077)
    os.chdir(folder)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(client.SOCKET_NAME)
        listener.listen()
        try:
            yield listener
        finally:
            (folder / client.SOCKET_NAME).unlink(missing_ok=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    _main()

"""The caller's end. Its speed is its purpose, so it imports only what the interpreter has built in.

The server greets with what it goes by. If all of that is the same here, the request goes over, and the
command's output comes back. On any doubt the command runs by itself, and nothing has been printed yet.
"""

import _socket
import marshal
import os
import sys

SOCKET_NAME = "commands.sock"

_COMMANDS = ("search", "status", "live", "list", "context", "fixes")
# These go on for long, raise notifications, log in to a hub, or are about the caller's own process.
_OWN_FLAGS = {"--watch", "--notify", "--team", "-v", "--verbose"}
_GREETING_SECONDS = 0.15
_ANSWER_SECONDS = 1.5
_INPUT_SECONDS = 0.02
_MAX_INPUT_BYTES = 1 << 16


def can_be_served(arguments: list[str]) -> bool:
    has_own_flag = any(word in _OWN_FLAGS or word.startswith("-vn") for word in arguments)
    return bool(arguments) and arguments[0] in _COMMANDS and not has_own_flag


def ask_server(arguments: list[str]) -> int | None:
    """Print the server's answer and return its exit code. None if the command has to run here."""
    if sys.platform == "win32" or not can_be_served(arguments) or not (sys.stdout and sys.stderr):
        return None
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(_GREETING_SECONDS)
        _connect(connection, data_folder())
        installation, variables = marshal.loads(receive(connection))
        if installation != own_installation() or variables != values_of(list(variables)):
            return None
        connection.settimeout(_ANSWER_SECONDS)
        send(connection, _request(arguments))
        code, written = marshal.loads(receive(connection))
    except (OSError, EOFError, ValueError, TypeError):
        return None
    finally:
        connection.close()
    try:
        for descriptor, content in written:
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(content)
    except OSError as error:
        return 0 if isinstance(error, BrokenPipeError) else None
    return int(code)


def data_folder() -> str:
    """As `find_paths` has it, which takes as long to import as the whole answer."""
    if chosen := os.environ.get("BACKTRAIL_HOME", "").strip():
        return os.path.expanduser(chosen)
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return os.path.join(os.environ.get("XDG_DATA_HOME") or os.path.expanduser(usual), "backtrail")


def own_installation() -> str:
    return f"{__file__} {sys.prefix} {sys.version}"


def values_of(variables: list[str]) -> dict[str, str | None]:
    return {name: os.environ.get(name) for name in variables}


def send(connection: _socket.socket, message: object) -> None:
    content = marshal.dumps(message)  # type: ignore[arg-type]
    connection.sendall(len(content).to_bytes(4) + content)


def receive(connection: _socket.socket) -> bytes:
    def read(size: int) -> bytes:
        content = bytearray()
        while len(content) < size:
            if not (piece := connection.recv(min(size - len(content), 1 << 20))):
                raise EOFError
            content += piece
        return bytes(content)

    return read(int.from_bytes(read(4)))


def put_on_stdin(content: bytes) -> None:
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    os.write(writing, content)
    os.close(writing)
    os.dup2(reading, 0)
    os.close(reading)


def _connect(connection: _socket.socket, folder: str) -> None:
    """From inside the folder, since a socket's path may be only about 100 bytes long."""
    if os.lstat(os.path.join(folder, SOCKET_NAME)).st_uid != os.geteuid():
        raise PermissionError
    here = os.open(".", os.O_RDONLY)
    try:
        os.chdir(folder)
        connection.connect(SOCKET_NAME)
    finally:
        os.fchdir(here)
        os.close(here)


def _request(arguments: list[str]) -> dict[str, object]:
    return {
        "arguments": arguments,
        "folder": os.getcwd(),
        "hook_input": _hook_input() if arguments[0] == "context" else b"",
        "terminals": (os.isatty(1), os.isatty(2)),
        "encoding": sys.stdout.encoding,
        "size": tuple(os.get_terminal_size(1)) if os.isatty(1) else None,
        "looks": values_of(["NO_COLOR", "COLUMNS"]),
    }


def _hook_input() -> bytes:
    """It is put back, in case the command has to run here after all."""
    import select

    if os.isatty(0) or not select.select([0], [], [], _INPUT_SECONDS)[0]:
        return b""
    put_on_stdin(content := os.read(0, _MAX_INPUT_BYTES))
    return content

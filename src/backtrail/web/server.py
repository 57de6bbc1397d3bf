"""Taking the port, and serving on it until a signal ends the process."""

import errno
import os
import signal
import socket
import sys
from collections.abc import Callable, Mapping

import uvicorn

from backtrail.base.paths import Paths
from backtrail.errors import BacktrailError
from backtrail.web.access import ADDRESS, address, own_ports, read_token, serving_on
from backtrail.web.app import make_app
from backtrail.web.services import Options, Services

# Above the guard's limits, which explain themselves better than the HTTP parser does.
_LARGEST_HEAD_BYTES = 1 << 20


class AlreadyServing(BacktrailError):
    """The port is held by a server over the same data."""


def serve(env: Mapping[str, str], port: int, options: Options, on_ready: Callable[[int], None]) -> None:
    """Port 0 takes any free one. `on_ready` gets the port once connections are accepted."""
    services = Services(env, options)
    paths = services.workspaces.paths
    services.workspaces.current()  # bad settings or a store that cannot be used stop it here
    services.workspaces.close()
    read_token(paths)
    config = uvicorn.Config(
        make_app(services),
        http="h11",
        ws="none",
        lifespan="off",
        # The link's address holds the token, and searches are private too.
        access_log=False,
        log_config=None,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        h11_max_incomplete_event_size=_LARGEST_HEAD_BYTES,
        timeout_graceful_shutdown=1,
    )
    server = _Server(config, services)
    # uvicorn raises a signal again after shutting down, which would skip the tidying up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    # SQLite gives up the interpreter at every row, and would wait the default 5 ms to get it back.
    sys.setswitchinterval(0.0005)
    with _listen(paths, port) as listener:
        port = listener.getsockname()[1]
        with serving_on(paths, port), services.running():
            on_ready(port)
            server.run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, services: Services) -> None:
        super().__init__(config)
        self._services = services

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.feed.wake_listeners()
        await super().shutdown(sockets)


def _listen(paths: Paths, port: int) -> socket.socket:
    try:
        listener = socket.create_server((ADDRESS, port), backlog=512)
    except OSError as error:
        if port in own_ports(paths):
            raise AlreadyServing(
                f"Port {port} is in use: backtrail is already serving at {address(port)}. "
                "`backtrail serve --url` prints its link, and --port starts another."
            ) from error
        cause = (
            "it is in use by another program"
            if error.errno == errno.EADDRINUSE
            else os.strerror(error.errno or 0)
        )
        raise BacktrailError(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from error
    # Connections inherit it. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

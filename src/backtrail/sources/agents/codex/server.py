"""Read-only questions to Codex's background server: JSON-RPC over WebSocket on a Unix socket."""

import os
import socket
import time
from base64 import b64encode
from collections.abc import Collection
from pathlib import Path
from typing import Any

from msgspec import json

from backtrail.base.log import ignoring
from backtrail.sources.readers.records import BadRecord, decode_any
from backtrail.sources.readers.values import mapping

TIMEOUT_SECONDS = 0.25

_MOST_BYTES = 4 << 20
_TEXT, _CLOSE, _FINAL, _MASKED = 0x1, 0x8, 0x80, 0x80
_LENGTH_BYTES = {126: 2, 127: 8}


def thread_statuses(folder: Path, thread_ids: Collection[str]) -> dict[str, dict[str, Any]]:
    """What the server says in time. It is experimental, so any trouble only leaves threads out."""
    statuses: dict[str, dict[str, Any]] = {}
    # The real socket is elsewhere when this path would be too long for one.
    address = os.path.realpath(folder / "app-server-control" / "app-server-control.sock")
    with ignoring(OSError, BadRecord):
        if thread_ids and os.stat(address).st_uid == os.getuid():
            with socket.socket(socket.AF_UNIX) as connection:
                link = _Link(connection, address)
                link.request("initialize", {"clientInfo": {"name": "backtrail", "version": "1"}})
                for thread_id in thread_ids:
                    thread = mapping(link.request("thread/read", {"threadId": thread_id}).get("thread"))
                    statuses[thread_id] = mapping(thread.get("status"))
                link.send(_CLOSE, b"")
    return statuses


class _Link:
    """The little of a WebSocket client that this needs, under one deadline."""

    def __init__(self, connection: socket.socket, address: str) -> None:
        self._connection, self._received, self._last_id = connection, bytearray(), 0
        self._deadline = time.monotonic() + TIMEOUT_SECONDS
        connection.settimeout(TIMEOUT_SECONDS)
        connection.connect(address)
        connection.sendall(
            b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n" % b64encode(os.urandom(16))
        )
        while (end := self._received.find(b"\r\n\r\n")) < 0:
            self._receive()
        if self._take(end + 4).split()[1:2] != [b"101"]:
            raise ConnectionError("not a WebSocket server")

    def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        self._last_id += 1
        self.send(_TEXT, json.encode({"id": self._last_id, "method": method, "params": params}))
        while True:
            message = mapping(decode_any(self._message()))
            # The server's own requests, such as for an approval, have ids too, and are never answered.
            if message.get("id") == self._last_id and "method" not in message:
                return mapping(message.get("result"))

    def send(self, opcode: int, payload: bytes) -> None:
        size, mask = len(payload), os.urandom(4)
        length = bytes([_MASKED | size]) if size < 126 else bytes([_MASKED | 126]) + size.to_bytes(2)
        masked = bytes(byte ^ mask[index % 4] for index, byte in enumerate(payload))
        self._connection.sendall(bytes([_FINAL | opcode]) + length + mask + masked)

    def _message(self) -> bytes:
        parts = []
        while True:
            flags, size = self._take(2)
            payload = self._take(
                int.from_bytes(self._take(_LENGTH_BYTES[size])) if size in _LENGTH_BYTES else size
            )
            if flags & 0xF < _CLOSE:
                parts.append(payload)
                if flags & _FINAL:
                    return b"".join(parts)

    def _take(self, size: int) -> bytes:
        while len(self._received) < size:
            self._receive()
        taken = bytes(self._received[:size])
        del self._received[:size]
        return taken

    def _receive(self) -> None:
        if (left := self._deadline - time.monotonic()) <= 0 or len(self._received) > _MOST_BYTES:
            raise TimeoutError
        self._connection.settimeout(left)
        if not (block := self._connection.recv(1 << 16)):
            raise ConnectionError("closed by the server")
        self._received += block

"""The start of a connection, answered without the SDK.

The SDK takes a second to import, which is longer than Codex waits, and most sessions never call a tool. So
the handshake and the lists come from `opening.json`, a record of the SDK's answers that a test keeps true.
The first request that it does not cover loads the SDK, which serves the rest.
"""

import gc
import io
import json
import os
import sys
from typing import Any, BinaryIO

from backtrail.base.subprocesses import take_stdout

RECORD = os.path.join(os.path.dirname(__file__), "opening.json")
# Since 2026-07-28 the protocol has no handshake, and every request names its version.
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"

Json = dict[str, Any]


class _Opening:
    def __init__(self) -> None:
        with open(RECORD, "rb") as file:
            self._record = json.load(file)
        self.agreed_version: str | None = None

    def reply(self, line: bytes) -> bytes | None:
        """None if only the SDK can answer."""
        try:
            message = json.loads(line)
            if message["method"] == "notifications/initialized":
                return b""
            result = self._result(message["method"], message.get("params") or {})
            return None if result is None else _line(id=message["id"], result=result)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None

    def _result(self, method: str, params: Json) -> Json | None:
        handshake, stateless = self._record["handshake"], self._record["stateless"]
        if method == "initialize":
            asked, known = params["protocolVersion"], handshake["versions"]
            self.agreed_version = asked if asked in known else known[-1]
            return {**handshake["results"][method], "protocolVersion": self.agreed_version}
        version = params.get("_meta", {}).get(VERSION_KEY)
        if self.agreed_version and not version:
            result: Json = handshake["results"][method]
        elif not self.agreed_version and version in stateless["versions"]:
            result = stateless["results"][method]
        else:
            return None
        return {**result, "tools": self._record["tools"]} if method == "tools/list" else result


class _Input(io.RawIOBase):
    """`held`, and then what the client sends."""

    def __init__(self, held: bytes, client: io.BufferedReader) -> None:
        self._held, self._client = io.BytesIO(held), client

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._held.readinto(buffer) or self._client.readinto1(buffer)


class _Output(io.RawIOBase):
    def __init__(self, client: BinaryIO, *, drops_first_line: bool) -> None:
        self._client, self._is_dropping = client, drops_first_line

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        sent = bytes(data)
        if self._is_dropping:
            _, newline, sent = sent.partition(b"\n")
            self._is_dropping = not newline
        self._client.write(sent)
        self._client.flush()
        return len(data)


def serve() -> None:
    opening = _Opening()
    # Never closed, since a thread of the SDK may still be reading when the process ends.
    requests = os.fdopen(os.dup(0), "rb", closefd=False)
    # A child process or a stray print must not touch the protocol.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    replies = take_stdout()
    for line in requests:
        if (reply := opening.reply(line)) is None:
            version = opening.agreed_version
            # The SDK needs a handshake of its own, and the client must not see that answered again.
            _run_sdk(
                _Input((handshake_lines(version) if version else b"") + line, requests),
                _Output(replies, drops_first_line=bool(version)),
            )
            return
        replies.write(reply)
        replies.flush()


def handshake_lines(version: str) -> bytes:
    params = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "", "version": ""}}
    return _line(id="opening", method="initialize", params=params) + _line(method="notifications/initialized")


def _line(**fields: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n"


def _run_sdk(requests: _Input, replies: _Output) -> None:
    gc.disable()  # collections slow the long import down
    from backtrail.mcp.server import build_server

    server = build_server()
    gc.freeze()
    gc.enable()
    sys.stdin = io.TextIOWrapper(io.BufferedReader(requests))
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(replies))
    server.run()

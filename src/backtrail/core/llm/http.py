"""JSON over HTTP to one model server. No proxy and no redirect can send the text anywhere else."""

import base64
import http.client
import ipaddress
import json
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from backtrail.base.scrub import repair
from backtrail.base.text.prose import clip
from backtrail.core.llm.errors import BadReply, ModelError, ModelTimeout, ModelUnavailable

MAX_REPLY_BYTES = 64 << 20
_CONNECT_SECONDS = 10
_BLOCK_BYTES = 1 << 16


class Unreachable(ModelUnavailable):
    """No connection could be made."""


class StatusError(ModelError):
    """The server answered with a status other than 2xx. `detail` is its own explanation."""

    def __init__(self, url: str, status: int, body: bytes, retry_after: str | None) -> None:
        self.status, self.retry_after = status, retry_after
        self.body = body.decode(errors="replace")
        try:
            self.detail = error_detail(json.loads(self.body))
        except (ValueError, RecursionError):
            self.detail = error_detail(self.body)
        if 300 <= status < 400:
            super().__init__(f"{url} redirects elsewhere, which is not followed. Use the final address.")
        else:
            super().__init__(f"{url} answered HTTP {status}: {self.detail}. Check the server's log.")


def error_detail(error: Any) -> str:
    """The message in an error body. Servers nest it in several ways."""
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    return clip(repair(str(error)), 300).rstrip(".") or "no reason given"


class Server:
    """`url` is a base address, and `ValueError` means that it is not one. Safe to share between threads."""

    def __init__(self, url: str, headers: Mapping[str, str] | None = None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or " " in parts.hostname:
            raise ValueError("not an HTTP address")
        self._is_secure = parts.scheme == "https"
        self.host = parts.hostname.encode("idna").decode()
        self._port = parts.port if parts.port is not None else 443 if self._is_secure else 80
        self._prefix = quote(parts.path.rstrip("/"), safe="/%:@")
        self._query = f"?{quote(parts.query, safe='=&%')}" if parts.query else ""
        self._headers = {"Content-Type": "application/json", "User-Agent": "backtrail", **(headers or {})}
        if parts.username:
            login = unquote(f"{parts.username}:{parts.password or ''}").encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        # Shown in messages, so it leaves out the password.
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{self._prefix}"

    @property
    def is_local(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def call(self, path: str, body: Any = None, *, timeout: float) -> dict[str, Any]:
        """POST `body`, or GET without one. `timeout` covers the whole exchange."""
        return self.decode(b"".join(self._blocks(path, body, timeout, is_stream=False)))

    def lines(self, path: str, body: Any, *, timeout: float) -> Iterator[bytes]:
        """The lines of a streamed reply. `timeout` is the longest silence."""
        pending = b""
        for block in self._blocks(path, body, timeout, is_stream=True):
            *whole, pending = (pending + block).split(b"\n")
            yield from filter(None, map(bytes.strip, whole))
        if pending.strip():
            yield pending.strip()

    def decode(self, content: bytes) -> dict[str, Any]:
        # Unlike msgspec, json accepts the half emoji that a cut-off reply may end on.
        try:
            value = json.loads(content.decode(errors="replace"))
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise BadReply(f"{self.url} did not answer in JSON. Check that it is a model server's address.")
        return value

    def _blocks(self, path: str, body: Any, timeout: float, *, is_stream: bool) -> Iterator[bytes]:
        deadline = time.monotonic() + timeout
        content = None if body is None else json.dumps(body).encode()
        with closing(self._connect(timeout)) as connection, self._translated(timeout):
            wire: socket.socket = connection.sock
            wire.settimeout(timeout)
            target = self._prefix + path + self._query
            connection.request("GET" if content is None else "POST", target, content, self._headers)
            with connection.getresponse() as response:
                if not 200 <= response.status < 300:
                    retry_after = response.getheader("Retry-After")
                    raise StatusError(self.url, response.status, response.read(_BLOCK_BYTES), retry_after)
                size = 0
                while block := response.read1(_BLOCK_BYTES):
                    if (size := size + len(block)) > MAX_REPLY_BYTES:
                        raise BadReply(f"{self.url} sent more than 64 MB. Check that it is a model server.")
                    yield block
                    if not is_stream and not response.isclosed():
                        if (left := deadline - time.monotonic()) <= 0:
                            raise TimeoutError
                        wire.settimeout(left)

    def _connect(self, timeout: float) -> http.client.HTTPConnection:
        patience = min(timeout, _CONNECT_SECONDS)
        try:
            if self._is_secure:
                import truststore

                # The system's own certificates: python.org's build for macOS comes with none.
                trust = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                connection: http.client.HTTPConnection = http.client.HTTPSConnection(
                    self.host, self._port, timeout=patience, context=trust
                )
            else:
                connection = http.client.HTTPConnection(self.host, self._port, timeout=patience)
            connection.connect()
        except ssl.SSLCertVerificationError as error:
            raise ModelUnavailable(
                f"The certificate of {self.url} is not trusted ({error_detail(error)}). "
                "Add its issuer to this system's certificates, or correct the address."
            ) from error
        except (OSError, http.client.InvalidURL) as error:
            reason = getattr(error, "strerror", None) or error
            raise Unreachable(
                f"Nothing answers at {self.url} ({reason}). Start the server, or correct its address."
            ) from error
        return connection

    @contextmanager
    def _translated(self, timeout: float) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise ModelTimeout(
                f"{self.url} gave no reply within {timeout:g} s. Raise chat_timeout, or use a smaller model."
            ) from error
        except (OSError, http.client.HTTPException) as error:
            raise broke_off(self.url) from error


def broke_off(url: str) -> ModelUnavailable:
    return ModelUnavailable(f"{url} broke off before the end of its reply. Check the server's log and retry.")

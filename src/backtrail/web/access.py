"""The token, the link that carries it, and which ports this user's servers hold."""

import html
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from backtrail.base.locks import exclusive
from backtrail.base.log import ignoring
from backtrail.base.paths import Paths, write_private
from backtrail.base.regexes import regex
from backtrail.base.text.decoding import decode_saved
from backtrail.errors import InputError

ADDRESS = "127.0.0.1"
DEFAULT_PORT = 7788

_TOKEN = regex(r"[A-Za-z0-9_-]{16,200}")
_MOST_BYTES = 4096


def read_token(paths: Paths) -> str:
    """Made on first use. It is read for every request, so deleting the file revokes it at once."""
    path = paths.data / "api-token"
    if not (token := _stored_token(path)):
        with exclusive(path.with_name("api-token-lock"), None):
            if not (token := _stored_token(path)):
                write_private(path, f"{(token := secrets.token_hex(32))}\n".encode())
    if not _TOKEN.fullmatch(token):
        raise InputError(
            f"{path} does not hold a token: 16 to 200 letters, digits, - or _. Delete it to get a new one."
        )
    return token


def _stored_token(path: Path) -> str:
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_mode & 0o077:
                path.chmod(0o600)
            return decode_saved(file.read(_MOST_BYTES)).strip()
    except FileNotFoundError:
        return ""
    except UnicodeError:
        raise InputError(f"{path} is not text. Delete it to get a new token.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Delete it to get a new token.") from error


def address(port: int) -> str:
    return f"http://{ADDRESS}:{port}/"


def link(paths: Paths, port: int) -> str:
    return f"{address(port)}?token={read_token(paths)}"


def write_launcher(paths: Paths, port: int) -> Path:
    """A private page that leads to the link. Other users can read the arguments that a browser gets."""
    path, target = paths.data / "open.html", html.escape(link(paths, port))
    write_private(
        path,
        '<!doctype html><meta charset="utf-8"><meta name="referrer" content="no-referrer">'
        f'<meta http-equiv="refresh" content="0; url={target}"><title>backtrail</title>'
        f'<a href="{target}">Open backtrail</a>\n'.encode(),
    )
    return path


@contextmanager
def serving_on(paths: Paths, port: int) -> Iterator[None]:
    """A lock says that the port is ours. Asking the port itself would hand the token to whoever holds it."""
    claim = paths.data / "servers" / str(port)
    try:
        with exclusive(claim, 2):
            yield
    finally:
        with ignoring(OSError):
            claim.unlink()


def own_ports(paths: Paths) -> list[int]:
    ports = []
    for claim in (paths.data / "servers").glob("*"):
        if claim.name.isdecimal():
            with exclusive(claim, 0) as is_abandoned:
                ports += [] if is_abandoned else [int(claim.name)]
    return sorted(ports, key=lambda port: (port != DEFAULT_PORT, port))

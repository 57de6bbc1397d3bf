"""An editor's URIs, as a path and the host that it is on."""

import ntpath
import os
import re
from typing import Any, NamedTuple
from urllib.parse import unquote

from backtrail.base.regexes import regex
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.values import mapping, text

_URI = regex(r"([A-Za-z][\w+.-]+):(?://([^/?#]*))?([^?#]*)")
_DRIVE = regex(r"/?([A-Za-z]):([/\\].*)?", re.DOTALL)
_WSL_SERVERS = ("wsl.localhost", "wsl$")


class Place(NamedTuple):
    """`host` is None for a path on the machine that runs the editor."""

    path: str
    host: str | None = None


class Uri(NamedTuple):
    """Its parts are decoded."""

    scheme: str
    authority: str
    path: str

    @property
    def place(self) -> Place:
        if self.scheme == "vscode-remote":
            return Place(_native(self.path), _remote_host(self.authority))
        if self.scheme != "file":
            return Place(self.path, f"{self.scheme}:{self.authority}" if self.authority else self.scheme)
        if self.authority.lower() in _WSL_SERVERS:
            distribution, _, rest = self.path.lstrip("/").partition("/")
            return Place(f"/{rest}", _wsl_host(distribution))
        if self.authority not in ("", "localhost"):
            return Place(ntpath.normpath(f"//{self.authority}{self.path}"))
        return Place(_native(self.path))


def parse_uri(value: Any) -> Uri | None:
    """From a string, or from the object that an editor serialises."""
    if isinstance(value, str):
        if parts := _URI.match(value):
            return Uri(parts[1].lower(), unquote(parts[2] or ""), unquote(parts[3]) or "/")
        return Uri("file", "", value) if value.startswith("/") or _DRIVE.fullmatch(value) else None
    fields = mapping(value)
    if path := text(fields.get("path")) or text(fields.get("fsPath")):
        return Uri(text(fields.get("scheme")) or "file", text(fields.get("authority")), path)
    return parse_uri(external) if (external := text(fields.get("external"))) else None


def file_path(value: Any) -> str:
    """The path of a URI that names a file, and not an unsaved buffer or a web page."""
    uri = parse_uri(value)
    return uri.place.path if uri and uri.scheme in ("file", "vscode-remote", "vscode-vfs") else ""


def _native(path: str) -> str:
    if drive := _DRIVE.fullmatch(path):
        return ntpath.normpath(f"{drive[1].upper()}:{drive[2] or '/'}")
    return path.rstrip("/") or "/"


def _remote_host(authority: str) -> str | None:
    kind, _, name = unquote(authority).partition("+")
    if kind == "wsl":
        return _wsl_host(name)
    if kind == "ssh-remote":
        return _ssh_host(name) or kind
    # A container's name is its whole configuration, in hex.
    return f"{kind}:{name}" if name and not kind.endswith("container") else kind or "remote"


def _ssh_host(name: str) -> str:
    try:
        return text(mapping(decode_embedded(bytes.fromhex(name))).get("hostName")) or name
    except ValueError:
        return name


def _wsl_host(distribution: str) -> str | None:
    """From inside a distribution, its own paths are local."""
    is_here = distribution.lower() == os.environ.get("WSL_DISTRO_NAME", "/").lower()
    return None if is_here else f"wsl:{distribution.lower()}"

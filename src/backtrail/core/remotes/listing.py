"""The remotes that the user added, and this machine's own id and name."""

import os
import re
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, json

from backtrail.base.config import Settings
from backtrail.base.paths import Paths, write_private
from backtrail.base.regexes import regex
from backtrail.base.text.prose import clip
from backtrail.errors import BacktrailError, InputError

_NAME = regex(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}")
_SSH = regex(r"ssh://(?P<host>(?:\w[\w.-]*@)?(?:\w[\w.-]*|\[[0-9a-fA-F:]+\]))(?P<port>:\d{1,5})?/?", re.ASCII)
_HUB = regex(r"postgres(?:ql)?://[^\s]*")
_PASSWORD = regex(r"://[^/@]*:[^/]*@|[?&](?:ssl)?password=|://[^/@]*:[^@]*[^@\d/][^@]*@")


class RemoteError(BacktrailError):
    """A remote cannot be reached, or sent what cannot be used. It costs only that remote."""


class Remote(Struct, kw_only=True):
    """`program` is backtrail's path on an SSH host. `problem` is why the last sync failed, if it did."""

    name: str
    url: str
    program: str | None = None
    synced_at: datetime | None = None
    problem: str | None = None

    @property
    def is_hub(self) -> bool:
        return not self.url.startswith("ssh://")

    @property
    def destination(self) -> str:
        """What `ssh` is given. With a port it takes the whole address."""
        parts = _SSH.fullmatch(self.url)
        return parts["host"] if parts and not parts["port"] and "[" not in self.url else self.url.rstrip("/")


class Machine(NamedTuple):
    id: str
    name: str


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"{clip(name, 80)!r} cannot name a remote. Use letters, digits, dots and dashes.")


def check_url(url: str) -> None:
    """The errors do not repeat it, since it may hold a password."""
    if _PASSWORD.search(url):
        raise InputError(
            "The address holds a password, which backtrail never stores. Take it out, and put it in "
            "~/.pgpass or PGPASSWORD; for SSH, use a key."
        )
    if not (_SSH.fullmatch(url) or _HUB.fullmatch(url)) or not url.isprintable():
        raise InputError(
            "That is not a remote's address. Write ssh://HOST or postgresql://USER@HOST/DATABASE."
        )


def load_remotes(paths: Paths) -> list[Remote]:
    try:
        remotes = json.decode(_file(paths).read_bytes(), type=list[Remote])
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, msgspec.MsgspecError) as error:
        raise InputError(
            f"Cannot read {_file(paths)}: {error}. Delete it, and add the remotes again."
        ) from None
    for remote in remotes:
        check_name(remote.name)
        check_url(remote.url)
    return remotes


def save_remotes(paths: Paths, remotes: list[Remote]) -> None:
    write_private(_file(paths), json.format(json.encode(remotes)))


def ssh_remote(paths: Paths, host: str | None) -> Remote | None:
    """The one that a session's `host` names."""
    remotes = load_remotes(paths) if host else []
    return next((remote for remote in remotes if remote.name == host and not remote.is_hub), None)


def ssh_destination(paths: Paths, host: str | None) -> str | None:
    return remote.destination if (remote := ssh_remote(paths, host)) else host


def this_machine(paths: Paths, settings: Settings) -> Machine:
    """The id is kept outside the store, so that a backup opened elsewhere does not take it along."""
    import socket

    file = paths.data / "machine-id"
    if not file.exists() or not _NAME.fullmatch(file.read_text("ascii", "replace")):
        write_private(file, os.urandom(12).hex().encode())
    name = settings.machine_name or socket.gethostname().partition(".")[0]
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-.")[:63]
    return Machine(file.read_text("ascii"), plain or "machine")


def _file(paths: Paths) -> Path:
    return paths.data / "remotes.json"

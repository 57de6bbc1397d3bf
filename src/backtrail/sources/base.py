"""The contract between an agent's files and backtrail, for built-in sources and plugins alike."""

import os
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct, field

from backtrail.base.paths import path_variable
from backtrail.model import Check, LiveState, Session
from backtrail.sources.events import Event
from backtrail.sources.registration import Registration

Warn = Callable[[str], None]

# The lowest needs the user most.
URGENCY: dict[LiveState, int] = {"waiting": 0, "working": 1, "idle": 2, "stale": 3}


class Root(Struct, frozen=True, kw_only=True):
    """A home folder to look in. `folder`, if set, is the agent's own folder and replaces its default.

    `cache` is a private folder for what a scan would otherwise work out again. None keeps nothing.
    `projects` are the folders, known from stored sessions, in which an agent has left files of its own.
    """

    home: Path
    env: dict[str, str] = field(default_factory=dict)
    host: str | None = None
    folder: Path | None = None
    platform: str = sys.platform
    configured: bool = False
    cache: Path | None = None
    projects: tuple[str, ...] = ()

    def variable(self, name: str) -> Path | None:
        return path_variable(self.env, name)

    def agent_folder(self, variable: str, default: str) -> Path:
        return self.folder or self.variable(variable) or self.home / default

    def env_prefix(
        self, session: Session, variable: str, place: Path | None, *, always: bool = False
    ) -> list[str]:
        """The start of a command that points the agent at `place`, when that is not where it would look."""
        is_needed = place and (always or self.configured) and not session.host
        return ["env", f"{variable}={place}"] if is_needed else []

    def settings_folders(self) -> dict[str, Path]:
        """Where desktop programs keep their settings, on each platform."""
        return {
            "darwin": self.home / "Library" / "Application Support",
            "win32": self.variable("APPDATA") or self.home / "AppData" / "Roaming",
            "linux": self.variable("XDG_CONFIG_HOME") or self.home / ".config",
        }

    def settings_folder(self) -> Path:
        folders = self.settings_folders()
        return folders.get(self.platform, folders["linux"])

    def xdg_config(self) -> Path:
        return self.settings_folders()["linux"]

    def xdg_data(self) -> Path:
        return self.variable("XDG_DATA_HOME") or self.home / ".local" / "share"

    def local_app_data(self) -> Path:
        return self.variable("LOCALAPPDATA") or self.home / "AppData" / "Local"

    def data_folders(self, usual: Path, **by_platform: Path) -> list[Path]:
        """This platform's folder, then every other that exists: a home may come from another system."""
        own = by_platform.get(self.platform, usual)
        return list(dict.fromkeys([own, *filter(os.path.isdir, [usual, *by_platform.values()])]))


class Ref(Struct, kw_only=True):
    """A session as a scan sees it. It is read again when `fingerprint` changes.

    Of two copies of one id, the one with the larger `size` is read. `hint` carries whatever the
    scan learnt to `read`, which may run in another process.
    """

    id: str
    path: str
    fingerprint: str
    modified: float
    size: int = 0
    hint: Any = None


class Reading:
    """What one `read` and the next have to tell each other.

    `mark` is the place reached, as JSON-like data, or None to start over. Its strings are scrubbed
    before they are stored, so keep opaque ids in it as `values.digest` numbers. Set `more` to be
    called again straight away.
    """

    def __init__(self, mark: Any = None) -> None:
        self.mark = mark
        self.more = False
        self.skipped: Counter[str] = Counter()
        self.watched: dict[str, str] = {}

    def skip(self, reason: str) -> None:
        """Count a record that could not be used."""
        self.skipped[reason] += 1


class LiveSignal(Struct, kw_only=True):
    """A session that is running now. `name` and `cwd` stand in until it has a transcript.

    `detached` means that it runs in a server with no terminal, so that resuming only attaches to it.
    `died` means that it is not running: its process left behind a file that a clean exit removes.
    """

    id: str
    state: LiveState
    reason: str | None = None
    since: float | None = None
    pid: int | None = None
    certain: bool = True
    detail: str | None = None
    cwd: str | None = None
    name: str | None = None
    detached: bool = False
    died: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)


class Source(ABC):
    """Translates one agent's files under one root. It never writes to them."""

    name: ClassVar[str]
    label: ClassVar[str]
    # Raise it when the same files would now give other events: they are then read again.
    version: ClassVar[int] = 1
    # Process names, by which a running session is guessed when `live` gives no signal.
    programs: ClassVar[tuple[str, ...]] = ()
    # First arguments with which those programs hold no conversation, such as "mcp".
    service_commands: ClassVar[tuple[str, ...]] = ()
    agent_shell_id: ClassVar[str | None] = None
    # False where `folders` hold other things too, so that files there do not mean sessions.
    owns_folders: ClassVar[bool] = True
    # True where ids repeat between machines. Syncing then adds `@MACHINE` to each, so that none merge.
    has_local_ids: ClassVar[bool] = False
    # The source that keeps a session which both of them list.
    yields_to: ClassVar[str | None] = None

    def __init__(self, root: Root) -> None:
        self.root = root

    @abstractmethod
    def folders(self) -> list[Path]:
        """Where this source looks, whether or not the folders exist."""

    @abstractmethod
    def scan(self, warn: Warn) -> Iterable[Ref]:
        """List every session cheaply. After a `warn`, missing sessions are not taken as deleted."""

    @abstractmethod
    def read(self, ref: Ref, reading: Reading) -> Iterable[Event]:
        """Translate one session. Raising costs that session alone, until the next refresh."""

    def live(self) -> Iterable[LiveSignal] | None:
        """The running sessions, or None if the agent leaves no sign of them."""
        return None

    def waits_for(self, path: str) -> str | None:
        """Where `live` gives None: why the session whose `Ref` has this path needs the person, if it runs."""
        return None

    def resume_argv(self, session: Session) -> list[str] | None:
        """The command that continues a session when run in its `cwd`."""
        return None

    def start_argv(self, prompt: str) -> list[str] | None:
        """The command that starts a new interactive session with a first prompt."""
        return None

    def open_target(self, session: Session, prompt: str | None = None) -> str | list[str] | None:
        """A URL or command that shows the session in an editor."""
        return None

    def checks(self) -> Iterable[Check]:
        """Checks of the format and the agent's settings, for `doctor`."""
        return ()

    def registration(self) -> Registration | None:
        """Where `backtrail install` registers the MCP server, the skill and the hook."""
        return None

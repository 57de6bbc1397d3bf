"""Where backtrail keeps its own files, and how it keeps them private."""

import os
import unicodedata
from collections.abc import Mapping
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

from msgspec import Struct

from backtrail.errors import StoreError


class Paths(Struct, frozen=True):
    """`home` is the user's home folder; `data` holds the store, the page and the logs."""

    home: Path
    data: Path
    config: Path
    store: Path

    @property
    def page(self) -> Path:
        return self.data / "recap.html"

    @property
    def logs(self) -> Path:
        return self.data / "logs"

    def store_lock(self, job: str) -> Path:
        return self.store.with_name(f"{self.store.name}.{job}-lock")

    def clear_quotations(self) -> None:
        """Remove what can quote a session outside the store: the page, and scheduled runs' output."""
        for page in (
            self.page,
            *self.data.glob(f".{self.page.name}.*.partial"),
            *self.data.glob("running-on-*.json"),
        ):
            page.unlink(missing_ok=True)
        for log in self.logs.glob("*.log"):
            os.truncate(log, 0)  # a running service keeps writing to the same file


def home_folder(env: Mapping[str, str]) -> Path:
    named = env.get("USERPROFILE" if os.name == "nt" else "HOME", "").strip()
    return Path(named) if named else Path.home()


def expand(text: str, home: Path) -> Path:
    """An absolute path, with a leading `~` standing for `home`."""
    if text == "~" or text.startswith(("~/", "~\\")):
        return home / text[2:]
    return Path(os.path.abspath(text))


def path_variable(env: Mapping[str, str], name: str) -> Path | None:
    """The path in an environment variable. Blank means unset."""
    value = env.get(name, "").strip()
    return expand(value, home_folder(env)) if value else None


def find_paths(env: Mapping[str, str]) -> Paths:
    data = config = path_variable(env, "BACKTRAIL_HOME")
    if data is None or config is None:
        import platformdirs

        data = platformdirs.user_data_path("backtrail", appauthor=False)
        config = platformdirs.user_config_path("backtrail", appauthor=False)
    store = path_variable(env, "BACKTRAIL_DB") or data / "store.db"
    return Paths(home=home_folder(env), data=data, config=config / "config.toml", store=store)


def recorded_path(text: str) -> PurePath:
    """A path as an agent wrote it, perhaps on another operating system."""
    is_windows = text[1:3] in (":\\", ":/") or text.startswith("\\\\")
    return PureWindowsPath(text) if is_windows else PurePosixPath(text)


def is_within(path: str, folder: str) -> bool:
    """Case and Unicode form are ignored, as a Mac's disk does, unless this disk has both spellings apart."""
    inner, outer = recorded_path(path), recorded_path(folder)
    if inner.is_relative_to(outer):
        return True
    if not recorded_path(_folded(path)).is_relative_to(recorded_path(_folded(folder))):
        return False
    try:
        return os.path.samefile(type(inner)(*inner.parts[: len(outer.parts)]), outer)
    except (OSError, ValueError):
        return True


def _folded(path: str) -> str:
    return unicodedata.normalize("NFD", path).casefold()


def shorten_home(path: str, home: Path) -> str:
    prefix = str(home)
    is_inside = recorded_path(path).is_relative_to(recorded_path(prefix))
    return "~" + path[len(prefix) :] if len(prefix) > 1 and is_inside else path


def make_private_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(
            f"Cannot create the folder {folder}: {error.strerror}. Set BACKTRAIL_HOME to a writable folder."
        ) from error


def touch_private(path: Path) -> None:
    """Create an empty file that only the user can read, unless it exists."""
    make_private_folder(path.parent)
    # Never open an existing file: closing it would drop this process's SQLite locks on it.
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        return
    except OSError as error:
        raise _cannot_write(path, error) from error


def write_private(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a reader never sees half of it."""
    make_private_folder(path.parent)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        partial.replace(path)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        partial.unlink(missing_ok=True)


def _cannot_write(path: Path, error: OSError) -> StoreError:
    return StoreError(f"Cannot write {path}: {error.strerror}. Check its permissions and the free space.")


def project_name(path: str) -> str:
    return recorded_path(path).name.removesuffix(".git") or path

"""Which plugins are installed. Asking `importlib.metadata` is slow, so its answer is remembered."""

import os
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from backtrail.base.log import ignoring
from backtrail.base.paths import Paths, write_private
from backtrail.errors import StoreError
from backtrail.sources.readers.values import digest

GROUP = "backtrail.sources"


class Plugin(Struct, frozen=True):
    """`place` is `module:Class`."""

    name: str
    place: str
    package: str


class _Remembered(Struct):
    installation: int
    plugins: list[Plugin]


def installed_plugins(paths: Paths) -> list[Plugin]:
    installation = _installation()
    with ignoring(OSError, ValueError, msgspec.MsgspecError):
        remembered = msgspec.json.decode(_cache(paths).read_bytes(), type=_Remembered)
        if remembered.installation == installation:
            return remembered.plugins
    plugins = _look_up()
    if paths.data.is_dir():
        with ignoring(StoreError, OSError):  # a read-only folder only costs the look-up
            write_private(_cache(paths), msgspec.json.encode(_Remembered(installation, plugins)))
    return plugins


def look_again(paths: Paths) -> None:
    """Forget the answer, which misses only an `entry_points.txt` that was edited in place."""
    with ignoring(OSError):
        _cache(paths).unlink()


def _cache(paths: Paths) -> Path:
    return paths.data / "plugins.json"


def _installation() -> int:
    """Changes when a package is installed, upgraded or removed, and not with the current folder."""
    marks = []
    for folder in map(os.path.abspath, sys.path):
        with ignoring(OSError):
            if packages := [
                name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info"))
            ]:
                marks.append((folder, os.stat(folder).st_mtime_ns, sorted(packages)))
    return digest(repr(marks))


def _look_up() -> list[Plugin]:
    from importlib.metadata import distributions

    found: dict[tuple[str, str], Plugin] = {}
    for package in distributions():
        # Another package's broken metadata is no reason to stop.
        with ignoring(OSError, ValueError, TypeError):
            for point in package.entry_points.select(group=GROUP):
                plugin = Plugin(point.name, point.value, str(package.name))
                found.setdefault((plugin.name, plugin.package), plugin)
    return [found[key] for key in sorted(found)]

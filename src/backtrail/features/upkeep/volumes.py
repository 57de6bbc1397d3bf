"""Telling a folder that was deleted from one that cannot be reached just now."""

import os
from functools import cache
from pathlib import Path

from backtrail.base.log import log_ignored
from backtrail.base.regexes import regex

# The folder at which the usual systems mount a disk, a share or someone's home.
_VOLUME = regex(r"/(?:home|Users|Volumes|mnt|net|run/media/[^/]+|media(?:/[^/]+)?)/[^/]+")


def is_out_of_reach(missing: str) -> bool:
    """Whether a path that is not there may be back once a volume is mounted, or is merely hidden."""
    path = Path(os.path.realpath(missing))
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError:
        log_ignored()
        return True
    nearest = next((parent for parent in path.parents if os.path.exists(parent)), None)
    # A whole top-level folder is another machine's or a container's, or an absent drive.
    if nearest is None or nearest == Path(path.anchor):
        return True
    volume = _VOLUME.match(str(path))
    if volume and _is_bare(Path(volume[0])):
        return True
    if any(path.is_relative_to(point) and not os.path.ismount(point) for point in _listed_mount_points()):
        return True
    # An empty folder well above the path is what an unused mount point looks like.
    return nearest != path.parent and _is_bare(nearest) and not os.path.ismount(nearest)


def _is_bare(folder: Path) -> bool:
    try:
        return not os.listdir(folder)
    except OSError:
        log_ignored()
        return True


@cache
def _listed_mount_points() -> list[str]:
    try:
        lines = Path("/etc/fstab").read_text("utf-8", "replace").split("\n")
    except OSError:
        log_ignored()
        return []
    entries = [line.split() for line in lines if not line.lstrip().startswith("#")]
    return [fields[1].replace("\\040", " ") for fields in entries if fields[1:] and fields[1].startswith("/")]

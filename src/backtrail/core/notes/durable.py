"""Writing into the notes folder so that a crash leaves all of a thing or none of it."""

import errno
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from backtrail.base.clock import DAY
from backtrail.base.log import ignoring
from backtrail.errors import BacktrailError

_DRAFT_PREFIX = ".backtrail-draft-"
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EXDEV, errno.EINVAL)


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A path to build a file or folder at. It is gone afterwards, unless it was renamed."""
    draft = folder / f"{_DRAFT_PREFIX}{os.urandom(8).hex()}"
    try:
        make_folders(folder)
        _remove_abandoned_drafts(folder)
        yield draft
    except OSError as error:
        raise BacktrailError(
            f"Cannot write in {folder}: {error.strerror}. Check its permissions and the free space; "
            "nothing was saved."
        ) from error
    finally:
        _remove(draft)


def make_folders(folder: Path) -> None:
    """Unlike `mkdir(parents=True)`, every new level is private."""
    if not folder.is_dir():
        if not folder.parent.exists():
            make_folders(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        flush_folder(folder.parent)


def write_flushed(path: Path, content: bytes) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def publish(draft: Path, candidates: Iterable[Path]) -> Path:
    """Give a finished file the first of these names that nobody has."""
    for path in candidates:
        with suppress(FileExistsError):
            _claim(draft, path)
            flush_folder(path.parent)
            return path
    raise FileExistsError(errno.EEXIST, "every name is taken")


def _claim(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        # exFAT and some network drives: an empty file, which is no note, holds the name for a moment.
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        os.replace(draft, path)


def flush_folder(folder: Path) -> None:
    with ignoring(OSError):  # not every file system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f"{_DRAFT_PREFIX}*"):
        with ignoring(OSError):
            if draft.lstat().st_mtime < time.time() - DAY:
                _remove(draft)


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with ignoring(OSError):
        draft.unlink()

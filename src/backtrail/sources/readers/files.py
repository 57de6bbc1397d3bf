"""Listing and fingerprinting an agent's files, where a missing one is normal and an unreadable one is not."""

import os
from pathlib import Path
from stat import S_ISREG
from typing import Any

from backtrail.base.log import log_ignored
from backtrail.base.text.decoding import decode_saved, decode_utf8
from backtrail.errors import SourceError
from backtrail.sources.base import Reading, Ref, Warn
from backtrail.sources.readers.records import BadRecord, decode_any

MAX_SIDE_FILE_BYTES = 8 << 20


def entries(folder: str | Path, warn: Warn) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return sorted(listing, key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        warn(f"cannot list {folder}: {error.strerror}. Check its permissions.")
        return []


def signature(stat: os.stat_result) -> str:
    """The inode and ctime catch a rewrite that kept the size and mtime."""
    return f"{stat.st_ino}.{stat.st_size}.{stat.st_mtime_ns}.{stat.st_ctime_ns}"


def fingerprint(path: str | Path) -> str:
    try:
        return signature(os.stat(path))
    except (OSError, ValueError):
        return "-"


def file_ref(
    session_id: str, path: str | Path, warn: Warn, *, extra: str = "", hint: Any = None
) -> Ref | None:
    """A session that is one file. `extra` fingerprints its side files."""
    try:
        stat = os.stat(path)
    except FileNotFoundError:
        return None
    except OSError as error:
        warn(f"cannot read {path}: {error.strerror}. Check its permissions.")
        return None
    if not S_ISREG(stat.st_mode):
        warn(f"{path} is not a regular file. Move it away.")
        return None
    return Ref(
        id=session_id,
        path=str(path),
        fingerprint=signature(stat) + extra,
        modified=stat.st_mtime,
        size=stat.st_size,
        hint=hint,
    )


def read_side_text(path: str | Path, limit: int = MAX_SIDE_FILE_BYTES) -> str | None:
    """A small text file, or None if there is none."""
    content = _read_side_file(path, limit)
    return None if content is None else decode_utf8(content)


def read_plan_text(path: str | Path) -> str:
    """A plan file, which people edit too. Empty if there is none."""
    content = _read_side_file(path, MAX_SIDE_FILE_BYTES)
    try:
        return decode_saved(content) if content else ""
    except UnicodeError:
        raise SourceError(f"{path} is not text. Save it as UTF-8.") from None


def _read_side_file(path: str | Path, limit: int) -> bytes | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            content = file.read(limit + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}. Check its permissions.") from error
    if len(content) > limit:
        raise SourceError(f"{path} is over the limit of {limit >> 20} MB.")
    return content


def read_side_json(path: str | Path) -> Any:
    """A small JSON file, or None if it is missing, unreadable or half written."""
    try:
        content = read_side_text(path)
        return decode_any(content) if content else None
    except (SourceError, BadRecord):
        log_ignored()
        return None


def watch(reading: Reading, path: str | Path) -> None:
    """Have the session read again when a side file changes that only its transcript names."""
    reading.watched[str(path)] = fingerprint(path)

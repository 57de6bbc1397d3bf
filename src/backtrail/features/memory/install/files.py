"""Reading and replacing another program's settings file without ever damaging it."""

import os
import stat
import time
from itertools import count
from pathlib import Path

from backtrail.base.log import ignoring
from backtrail.core.notes.durable import make_folders, publish, write_flushed
from backtrail.errors import BacktrailError, InputError

MAX_SETTINGS_BYTES = 64 << 20


def read_settings(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_SETTINGS_BYTES:
            raise InputError(
                f"{path} is not a settings file of at most {MAX_SETTINGS_BYTES >> 20} MB. "
                "Move it away and run this again; nothing was changed."
            )
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Make it a readable file.") from error


def require_writable(path: Path) -> None:
    """Replacing a file would get round its being read-only, which somebody chose."""
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & stat.S_IWUSR):
        raise InputError(f"{path} is read-only. Make it writable and run this again; nothing was changed.")


def replace_settings(path: Path, before: bytes | None, after: bytes | None, *, keep: bool) -> Path | None:
    """Swap the content in one step, or delete the file. With `keep`, return a backup of what it held."""
    # A link into a dotfiles repository stays a link.
    target = Path(os.path.realpath(path))
    draft = _draft_beside(target)
    try:
        make_folders(target.parent)
        if after is not None:
            write_flushed(draft, after)
            if before is not None:
                _copy_ownership(target, draft)
        backup = _back_up(path, before) if keep and before is not None else None
        if read_settings(path) != before:
            raise BacktrailError(f"{path} changed just now, so it was left alone. Run this again.")
        if after is None:
            path.unlink()
        else:
            draft.replace(target)
    except OSError as error:
        raise BacktrailError(
            f"Cannot write {path}: {error.strerror}. Check its folder's permissions and the free space."
        ) from error
    finally:
        with ignoring(OSError):
            draft.unlink()
    return backup


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")


def _copy_ownership(source: Path, target: Path) -> None:
    status = source.stat()
    target.chmod(stat.S_IMODE(status.st_mode))
    with ignoring(OSError, AttributeError):
        os.chown(target, status.st_uid, status.st_gid)


def _back_up(path: Path, content: bytes) -> Path:
    stem = f"{path.name}.backtrail-{time.strftime('%Y%m%d-%H%M%S')}"
    draft = _draft_beside(path)
    try:
        write_flushed(draft, content)
        return publish(draft, (path.with_name(f"{stem}{f'-{n}' if n > 1 else ''}.bak") for n in count(1)))
    finally:
        draft.unlink(missing_ok=True)

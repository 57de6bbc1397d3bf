"""Where the notes are, and which files count as notes."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from backtrail.base.log import log_ignored
from backtrail.base.paths import expand
from backtrail.base.text.decoding import decode_saved
from backtrail.errors import InputError

RAW_FOLDER = ".raw"

_MAX_RC_BYTES = 1 << 20
_RC_FIX = 'Write {"notes_folder": "~/MyNotes"}, or remove the file to use ~/.notes.'


def notes_root(home: Path) -> Path:
    """The folder that `~/.notesrc` names, or else `~/.notes`. It may not exist yet."""
    rc = home / ".notesrc"
    folder = _read_rc(rc).get("notes_folder")
    if folder is None:
        return home / ".notes"
    if not isinstance(folder, str) or not folder.strip() or not is_path_text(folder):
        raise InputError(f"{rc}: notes_folder must be the path of a folder. {_RC_FIX}")
    folder = folder.strip()
    # Agents start anywhere, so a relative folder must not depend on the current one.
    return expand(folder if folder.startswith("~") else str(home / folder), home)


def is_path_text(text: str) -> bool:
    """Whether the operating system can take this text as a path."""
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeEncodeError:
        return False


def _read_rc(rc: Path) -> dict[str, object]:
    try:
        with rc.open("rb") as file:
            content = file.read(_MAX_RC_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"Cannot read {rc}: {error.strerror}. Make it a readable file.") from error
    if len(content) > _MAX_RC_BYTES:
        raise InputError(f"{rc} is larger than 1 MB. {_RC_FIX}")
    try:
        settings = json.loads(decode_saved(content))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{rc} is not valid JSON: {error}. {_RC_FIX}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{rc} must hold a JSON object. {_RC_FIX}")
    return settings


def note_files(root: Path, warn: Callable[[str], None]) -> Iterator[tuple[str, os.stat_result]]:
    """Every note below the root. Links are not followed: a target inside the root is found anyway."""
    raw = os.path.realpath(root / RAW_FOLDER)
    raw_is_linked = os.path.islink(root / RAW_FOLDER)
    pending = [str(root)]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except FileNotFoundError:
            continue
        except OSError as error:
            warn(f"Cannot list the notes in {folder}: {error.strerror}. Make it a readable folder.")
            continue
        for entry in entries:
            name = entry.name.lower()
            if entry.is_dir(follow_symlinks=False):
                is_raw = (name == RAW_FOLDER and folder == str(root)) or (
                    raw_is_linked and os.path.realpath(entry.path) == raw
                )
                if not is_raw and name != ".git":
                    pending.append(entry.path)
            # macOS keeps a file's attributes in a "._" twin on foreign volumes.
            elif name.endswith(".md") and not name.startswith("._") and entry.is_file(follow_symlinks=False):
                try:
                    yield entry.path, entry.stat(follow_symlinks=False)
                except OSError:
                    log_ignored()
                    continue


def require_note_path(root: Path, typed: str, home: Path) -> Path:
    """The real path of a note. Anything else is refused, wherever its links lead."""
    if not is_path_text(typed):
        raise InputError(f"Refused: {typed} is not a path. Give a path from a note search.")
    # `..` must be resolved after links, as the operating system does it.
    path = Path(os.path.realpath(home / typed[2:] if typed == "~" or typed.startswith("~/") else typed))
    real_root = Path(os.path.realpath(root))
    if not path.is_relative_to(real_root):
        raise InputError(
            f"Refused: {typed} is outside the notes folder {root}. Give a full path from a note search."
        )
    first = "".join(path.relative_to(real_root).parts[:1]).lower()
    if first == RAW_FOLDER or path.is_relative_to(os.path.realpath(root / RAW_FOLDER)):
        raise InputError(f"Refused: {typed} is a raw import, not a note. Read the notes made from it.")
    if path.suffix.lower() != ".md":
        raise InputError(f"Refused: {typed} is not a Markdown note. Give a path that ends in .md.")
    return path

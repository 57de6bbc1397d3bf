"""One note file, however it was saved, as a title, tags, a date and a body."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from backtrail.base.regexes import regex
from backtrail.base.scrub import REDACTED, Cleaner
from backtrail.base.text.decoding import decode_saved
from backtrail.core.notes.folder import note_files, notes_root
from backtrail.core.notes.front_matter import Fields, as_list, split_front_matter
from backtrail.core.notes.tags import MAX_TAGS, distinct_tags
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError

MAX_FILE_BYTES = 8 << 20

_DATED_PATH = regex(r"(\d{4})-(\d\d)-(\d\d)/(\d\d)-(\d\d)-(\d\d)(?:-(\d{1,5}))?\.md", re.IGNORECASE)
_DATED_NAME = regex(r"(\d{4})-(\d\d)-(\d\d)-(\d\d)(\d\d)(\d\d)()")


class Note(Struct, kw_only=True):
    """A note with its text scrubbed. `project` is a path or a name, as the file has it."""

    path: str
    title: str
    tags: list[str]
    summary: str | None
    project: str | None
    created_at: float
    body: str


def read_text(path: str | Path) -> str:
    """Raises `InputError` for what cannot be a note, and `OSError`."""
    # Opening a pipe would wait for ever.
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise InputError(f"{path} is not a file. Give the path of a note.")
    with open(path, "rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB. Split it into smaller notes.")
    not_text = InputError(f"{path} is not text. Save it as UTF-8, or move it out of the notes folder.")
    try:
        text = decode_saved(content)
    except UnicodeError:
        raise not_text from None
    if text.count("\0") > len(text) // 100 and not text.startswith("---"):
        raise not_text
    return text


def text_field(fields: Fields, key: str) -> str | None:
    value = fields.get(key, "")
    text = value if isinstance(value, str) else ", ".join(value)
    return text if text.strip() else None


def load_note(path: str, modified: float, clean: Cleaner, warn: Callable[[str], None]) -> Note | None:
    """None for a file that is empty or, with a warning, cannot be read."""
    try:
        text = read_text(path)
    except FileNotFoundError:
        return None
    except OSError as error:
        warn(f"Skipped the note {path}: {error.strerror}. Make it readable.")
        return None
    except InputError as error:
        warn(f"Skipped a note: {error}")
        return None
    if not text.strip():
        return None
    fields, body = split_front_matter(text)
    tags = _safe_tags(as_list(fields.get("tags", [])), clean)[:MAX_TAGS]
    project = text_field(fields, "project")
    return Note(
        path=clean.path(path),
        title=clean(text_field(fields, "title") or Path(path).stem),
        tags=list(dict.fromkeys(tags + _safe_tags(as_list(fields.get("category", [])), clean))),
        summary=clean.optional(text_field(fields, "summary")),
        project=clean.path(project.strip()) if project else None,
        created_at=note_time(path, modified),
        body=clean(body),
    )


def _safe_tags(tags: list[str], clean: Cleaner) -> list[str]:
    # Normalising would disguise a secret, so it has to go first.
    return distinct_tags(tag for tag in map(clean, tags) if REDACTED not in tag)


def note_time(path: str, modified: float) -> float:
    """The local time in the file's name, or else `modified`. A `-2` sorts just after its second's first."""
    folder, name = os.path.split(path)
    if found := _DATED_PATH.fullmatch(f"{os.path.basename(folder)}/{name}") or _DATED_NAME.match(name):
        year, month, day, hour, minute, second, order = (int(part or 0) for part in found.groups())
        with suppress(ValueError, OverflowError, OSError):
            return datetime(year, month, day, hour, minute, second, order).timestamp()  # noqa: DTZ001
    return modified


def local_date(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds)).isoformat()  # noqa: DTZ006


def load_notes(workspace: Workspace, since: float | None = None) -> Iterator[Note]:
    """Straight from the files, so it works whatever state the store is in."""
    for path, status in note_files(notes_root(workspace.paths.home), workspace.warn):
        is_wanted = since is None or note_time(path, status.st_mtime) >= since
        if is_wanted and (note := load_note(path, status.st_mtime, workspace.clean, workspace.warn)):
            yield note

"""Reading the files and folders that a user names."""

import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from backtrail.base.paths import expand
from backtrail.base.regexes import regex
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError, NotFound
from backtrail.features.analysis.documents.dates import Dated, DateOrder, date_of, settle_dates
from backtrail.features.analysis.documents.document import Document, assemble
from backtrail.features.analysis.documents.formats import (
    SNIFF_BYTES,
    is_word,
    parse_content,
    require_supported,
)

MAX_FILE_BYTES = 64 << 20
MAX_TOTAL_CHARACTERS = 200 << 20
MAX_FILES = 10_000
_TEXT_SUFFIXES = frozenset(
    {"", ".txt", ".text", ".md", ".markdown", ".vtt", ".webvtt", ".srt", ".sbv", ".docx"}
)
_CAPTION_SIGN = regex(rb"WEBVTT|\d:\d\d[.,]\d+ --> \d")
_CLUTTER = frozenset({"node_modules", "__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"})


class Skipped(Struct):
    name: str
    reason: str


class _Found(NamedTuple):
    path: Path
    name: str
    was_named: bool


def read_files(
    workspace: Workspace, paths: Sequence[str | Path], date_order: DateOrder | None = None
) -> tuple[list[Document], list[Skipped]]:
    """Every readable document, in name order, and every other file with the reason."""
    skipped: list[Skipped] = []
    found = _find(workspace, paths, skipped)
    read: list[tuple[Document, Dated | None]] = []
    characters = 0
    for done, file in enumerate(found, 1):
        try:
            read.append(_read(workspace, file))
            characters += len(read[-1][0].text)
        except InputError as error:
            skipped.append(Skipped(workspace.clean.path(file.name), workspace.clean.path(str(error))))
        except OSError as error:
            skipped.append(_unreadable(workspace, file.name, error))
        if characters > MAX_TOTAL_CHARACTERS:
            raise InputError(
                f"The files hold more than the limit of {MAX_TOTAL_CHARACTERS >> 20} MB of text. Name fewer."
            )
        if workspace.progress:
            workspace.progress("Reading documents", done, len(found))
    settle_dates(read, date_order)
    return [document for document, _ in read], skipped


def _unreadable(workspace: Workspace, name: str, error: OSError) -> Skipped:
    reason = f"it cannot be read ({error.strerror}). Check that it exists and its permissions."
    return Skipped(workspace.clean.path(name), reason)


def _find(workspace: Workspace, paths: Sequence[str | Path], skipped: list[Skipped]) -> list[_Found]:
    found: dict[str, _Found] = {}
    for typed in map(str, paths):
        path = expand(typed, workspace.paths.home)
        if not typed or not os.path.exists(path):
            raise NotFound(
                f"There is no file or folder {workspace.clean.path(typed)[:300]!r}. Check the path."
            )
        files = _walk(workspace, path, skipped) if path.is_dir() else iter([_Found(path, path.name, True)])
        for file in files:
            found.setdefault(os.path.realpath(file.path), file)
            if len(found) > MAX_FILES:
                raise InputError(
                    f"There are more than the limit of {MAX_FILES:,} files. Name a smaller folder."
                )
    # Zoom gives every meeting's captions the same name.
    uses = Counter(file.name for file in found.values())
    return [
        file._replace(name=f"{file.path.parents[file.name.count('/')].name}/{file.name}")
        if uses[file.name] > 1
        else file
        for file in found.values()
    ]


def _walk(workspace: Workspace, root: Path, skipped: list[Skipped]) -> Iterator[_Found]:
    def report(error: OSError) -> None:
        skipped.append(_unreadable(workspace, str(error.filename), error))

    for folder, folders, names in os.walk(root, onerror=report):
        folders[:] = _wanted(folders)
        for name in _wanted(names):
            path = Path(folder, name)
            yield _Found(path, path.relative_to(root).as_posix(), False)


def _wanted(names: Sequence[str]) -> list[str]:
    """Without hidden files and Word's locks, and with `part 2` before `part 10`."""
    visible = [name for name in names if not name.startswith((".", "~$")) and name not in _CLUTTER]
    return sorted(visible, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower()))


def _read(workspace: Workspace, file: _Found) -> tuple[Document, Dated | None]:
    content = _content(file)
    transcript = parse_content(content, workspace.clean)
    if not transcript.cues:
        raise InputError("it is empty: it holds no text or speech. Export the transcript again.")
    document = assemble(
        transcript,
        workspace.clean,
        name=file.name,
        kind="file",
        origin=str(file.path),
        unit="paragraph" if is_word(content) else "line",
    )
    return document, date_of(transcript.header, file.path)


def _content(file: _Found) -> bytes:
    status = file.path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is not a regular file. Save its content to a file first.")
    with file.path.open("rb") as opened:
        head = opened.read(SNIFF_BYTES)
        require_supported(head)
        suffix = file.path.suffix.lower()
        is_expected = (
            file.was_named or suffix in _TEXT_SUFFIXES or not suffix[1:].isalnum() or suffix[1].isdigit()
        )
        if not (is_expected or is_word(head) or _CAPTION_SIGN.search(head)):
            raise InputError(
                f"{suffix} files in a folder are unsupported. Name the file itself to read it as text."
            )
        if status.st_size > MAX_FILE_BYTES:
            raise InputError(
                f"it is too large: {status.st_size / (1 << 20):,.1f} MB, over the limit of "
                f"{MAX_FILE_BYTES >> 20} MB. Split it into smaller files."
            )
        return head + opened.read(MAX_FILE_BYTES)

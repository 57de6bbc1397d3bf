"""Listing and reading notes straight from their files."""

import time
from collections import Counter
from collections.abc import Collection

from msgspec import Struct

from backtrail.base.clock import DAY
from backtrail.base.config import MAX_DAYS
from backtrail.base.scrub import repair
from backtrail.core.notes.folder import notes_root, require_note_path
from backtrail.core.notes.front_matter import split_front_matter
from backtrail.core.notes.reading import load_notes, local_date, read_text, text_field
from backtrail.core.notes.tags import has_all
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError

WHOLE_UP_TO = 1500
CUT_TO = 300


class RecentNote(Struct, kw_only=True):
    path: str
    date: str
    title: str
    tags: list[str]
    summary: str | None
    text: str
    truncated: bool


class TagCount(Struct):
    tag: str
    count: int


class NoteFile(Struct):
    """`content` is the whole file, front matter included."""

    path: str
    summary: str | None
    content: str


def recent_notes(workspace: Workspace, days: int = 7, tags: Collection[str] = ()) -> list[RecentNote]:
    """Newest first, scrubbed."""
    since = time.time() - max(-MAX_DAYS, min(days, MAX_DAYS)) * DAY
    found = [note for note in load_notes(workspace, since) if has_all(note.tags, tags)]
    return [
        RecentNote(
            path=note.path,
            date=local_date(note.created_at),
            title=note.title,
            tags=note.tags,
            summary=note.summary,
            text=note.body[:CUT_TO] if len(note.body) > WHOLE_UP_TO else note.body,
            truncated=len(note.body) > WHOLE_UP_TO,
        )
        for note in sorted(found, key=lambda note: (note.created_at, note.path), reverse=True)
    ]


def tag_counts(workspace: Workspace) -> list[TagCount]:
    """The most used first."""
    counts = Counter(tag for note in load_notes(workspace) for tag in note.tags)
    return [TagCount(tag, counts[tag]) for tag in sorted(counts, key=lambda tag: (-counts[tag], tag))]


def read_note(workspace: Workspace, path: str, *, redact: bool = False) -> NoteFile:
    """The note as it was saved. Pass `redact` if it is on its way to a model or a page."""
    home = workspace.paths.home
    try:
        content = read_text(require_note_path(notes_root(home), path, home))
    except OSError as error:
        raise InputError(f"{error}. Give a path from a note search.") from error
    summary = text_field(split_front_matter(content)[0], "summary")
    if redact:
        return NoteFile(repair(path), workspace.clean.optional(summary), workspace.clean(content))
    return NoteFile(repair(path), summary and repair(summary), content)

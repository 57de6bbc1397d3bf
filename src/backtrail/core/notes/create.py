"""Saving a new note. Nothing here, or anywhere else, changes or deletes one."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path

from msgspec import Struct

from backtrail.base.paths import shorten_home
from backtrail.base.scrub import REDACTED
from backtrail.core.notes.durable import draft_in, make_folders, publish, write_flushed
from backtrail.core.notes.folder import notes_root
from backtrail.core.notes.front_matter import encode_value, with_front_matter
from backtrail.core.notes.limits import MAX_NOTE_BYTES, check_fields, encode_content
from backtrail.core.notes.tags import MAX_TAGS, distinct_tags, tag_problems
from backtrail.core.workspace import Workspace


class SavedNote(Struct, kw_only=True):
    path: str
    title: str
    tags: list[str]
    summary: str | None
    embedded: bool = False
    warning: str | None = None


def create_note(
    workspace: Workspace,
    content: str,
    *,
    title: str | None = None,
    tags: Sequence[object] = (),
    summary: str | None = None,
    project_path: str | None = None,
) -> SavedNote:
    """Write the note as given, and return once all of it is on disk. The next search indexes it."""
    root = notes_root(workspace.paths.home)
    encode_content(content, "note", MAX_NOTE_BYTES)
    check_fields(title=title, summary=summary, project=project_path)
    # Normalising would disguise a secret from the scrubber, so such a tag counts as invalid.
    given = [None if isinstance(tag, str) and REDACTED in workspace.clean(tag) else tag for tag in tags]
    problems = tag_problems(given)
    if summary is not None and not summary.strip():
        problems.append("the blank summary was left out")
    now = datetime.now().replace(microsecond=0)  # noqa: DTZ005 (the format has local times, with no offset)
    note = SavedNote(
        path="",
        title=title if title and title.strip() else _default_title(now),
        tags=distinct_tags(tag for tag in given if isinstance(tag, str))[:MAX_TAGS],
        summary=(summary or "").strip() or None,
        warning=f"{'; '.join(problems).capitalize()}." if problems else None,
    )
    optional = {
        "tags": note.tags,
        "summary": note.summary,
        "project": project_path and shorten_home(project_path, workspace.paths.home),
    }
    fields = {"title": encode_value(note.title), "date": now.isoformat()}
    fields |= {key: encode_value(value) for key, value in optional.items() if value}
    with draft_in(root) as draft:
        write_flushed(draft, with_front_matter(fields, content).encode())
        day = root / f"{now:%Y-%m-%d}"
        make_folders(day)
        note.path = str(publish(draft, _names(day, f"{now:%H-%M-%S}")))
    return note


def _default_title(now: datetime) -> str:
    half = "AM" if now.hour < 12 else "PM"
    return f"{now.hour % 12 or 12}:{now:%M:%S} {half} - {now:%B} {now.day}, {now.year}"


def _names(day: Path, stem: str) -> Iterator[Path]:
    yield day / f"{stem}.md"
    for number in count(2):
        yield day / f"{stem}-{number}.md"

"""Gathering what is to be analysed: files, sessions and notes, in date order."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from backtrail.base.paths import project_name
from backtrail.base.text.prose import clip, count
from backtrail.core.notes.browse import read_note
from backtrail.core.notes.front_matter import split_front_matter
from backtrail.core.notes.sync import sync_notes
from backtrail.core.sessions.filters import Filters
from backtrail.core.sessions.lookup import find_session, is_excluded, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError, NotFound
from backtrail.features.analysis.documents.dates import DateOrder
from backtrail.features.analysis.documents.document import Document, in_date_order
from backtrail.features.analysis.documents.files import Skipped, read_files
from backtrail.features.analysis.documents.stored import note_document, session_document
from backtrail.store.notes import NoteRow, all_notes

# Marks the notes that `--save` writes, so that an analysis never cites an earlier one as evidence.
SAVED_TAG = "saved-analysis"
_MOST_NAMED = 5


class Corpus(Struct):
    """`project_path` is the project that a saved result belongs to.

    Cached replies are deleted with any of `session_keys`, or with any session or note if that is None.
    """

    documents: list[Document]
    skipped: list[Skipped]
    project_path: str | None = None
    session_keys: Sequence[int] | None = ()


def gather(
    workspace: Workspace,
    paths: Sequence[str | Path] = (),
    *,
    project: str | None = None,
    sessions: Sequence[str] = (),
    date_order: DateOrder | None = None,
) -> Corpus:
    """Sessions are taken as the store has them: refresh first."""
    if not (paths or project or sessions):
        raise InputError(
            "There is nothing to analyse. Give a file or folder, --project NAME or --session ID."
        )
    documents, skipped = read_files(workspace, paths, date_order)
    if paths and not documents:
        raise InputError(_nothing_readable(workspace, paths, skipped))
    for file in skipped:
        workspace.warn(f"Skipped {file.name}: {file.reason}")
    corpus = _stored(workspace, project, sessions)
    corpus.documents, corpus.skipped = in_date_order([*documents, *corpus.documents]), skipped
    if not corpus.documents:
        raise InputError("The sessions hold no messages. `backtrail list` shows others.")
    _warn_about_dates(workspace, corpus.documents)
    return corpus


def _nothing_readable(workspace: Workspace, paths: Sequence[str | Path], skipped: Sequence[Skipped]) -> str:
    if not skipped:
        folders = workspace.clean.path(", ".join(map(str, paths)))
        return f"There are no files in {folders}: it is empty. Name a folder that holds transcripts."
    reasons = [f"Cannot read {file.name}: {file.reason}" for file in skipped[:20]]
    more = [f"And {len(skipped) - len(reasons)} more."] if len(skipped) > len(reasons) else []
    return "\n".join(reasons + more)


def _stored(workspace: Workspace, project: str | None, ids: Sequence[str]) -> Corpus:
    if project or ids:
        workspace.ensure_fresh()
    named = [find_session(workspace, typed) for typed in ids]
    for row in named:
        if is_excluded(workspace, row.cwd, row.repository):
            raise InputError(
                f"Session {row.id} is in a folder that `exclude` lists. Take it out of that setting."
            )
    listed = visible_sessions(workspace, Filters(project=project)) if project else []
    rows = {row.pk: row for row in [*named, *listed]}.values()
    present = {row.id for row in rows}
    # A fork's copied turns count once, where its parent is read too.
    documents = [
        session_document(workspace, row, with_inherited=row.forked_from not in present) for row in rows
    ]
    folders = {row.project_path for row in listed if row.project_path}
    notes = list(_notes(workspace, project, folders)) if project else []
    if project and not listed and not notes:
        name = clip(workspace.clean.path(project), 80)
        raise NotFound(f"No project is called {name!r}. `backtrail list` shows the names.")
    if len(folders) > 1:
        workspace.warn(
            f"{len(folders)} projects are called {project}, and all were read. Give a path for one."
        )
    places = {row.project_path for row in listed or named}
    return Corpus(
        [document for document in documents + notes if document.turns],
        skipped=[],
        project_path=places.pop() if len(places) == 1 else None,
        session_keys=None if project else [row.pk for row in rows],
    )


def _notes(workspace: Workspace, project: str, folders: set[str]) -> Iterator[Document]:
    sync_notes(workspace)
    for row in all_notes(workspace.store):
        place = row.project_path
        if not place or SAVED_TAG in row.tags or is_excluded(workspace, place):
            continue
        if place in folders or (
            not folders and project.casefold() in (place, project_name(place).casefold())
        ):
            text = _body_in_place(workspace, row)
            yield note_document(
                workspace, title=row.title, path=row.path, text=text, created_at=row.created_at
            )


def _body_in_place(workspace: Workspace, row: NoteRow) -> str:
    """The note with blank lines for its front matter, so that line numbers are the file's."""
    try:
        content = read_note(workspace, row.path).content
    except InputError:
        return row.text
    body = split_front_matter(content)[1]
    return "\n" * (content.count("\n") - body.count("\n")) + body


def _warn_about_dates(workspace: Workspace, documents: Sequence[Document]) -> None:
    for document in documents:
        if document.date_note:
            workspace.warn(f"{document.name}: {document.date_note}")
    undated = [document.name for document in documents if document.date is None]
    if undated and len(documents) > 1:
        names = ", ".join(undated[:_MOST_NAMED]) + (", …" if len(undated) > _MOST_NAMED else "")
        workspace.warn(
            f"No date was found for {count(len(undated), 'document')} ({names}). Undated documents come "
            "last, in name order. Add a `Date: 2026-03-09` line, or put the date in the file's name."
        )

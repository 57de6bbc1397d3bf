"""Where a session's text lives on after it is forgotten."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from backtrail.base.regexes import regex
from backtrail.core.notes.folder import notes_root
from backtrail.core.notes.raw import conversations_folder
from backtrail.core.notes.sync import sync_notes
from backtrail.core.remotes.listing import load_remotes
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.features.upkeep.volumes import is_out_of_reach
from backtrail.store import backups, removal
from backtrail.store.notes import all_notes
from backtrail.store.sessions import SessionRow, sessions_by_pk

# A run of this many words in both is a quotation, and hardly chance.
_QUOTED_WORDS = 8
_IMPORT_HEAD_BYTES = 32_000
_WORD = regex(r"\w+")


class Holder(Struct, frozen=True):
    """`place` is a full session id for a fork or parent, a name for a remote, and otherwise a path."""

    kind: Literal["fork", "parent", "note", "backup", "transcript", "remote"]
    place: str


def find_holders(
    workspace: Workspace, rows: Sequence[SessionRow], stored: Sequence[SessionRow]
) -> list[Holder]:
    """`rows` are about to be deleted from among `stored`."""
    transcripts = [
        Holder("transcript", row.source_path)
        for row in rows
        if row.source_path and os.path.exists(row.source_path)
    ]
    found = [*_relatives(workspace, rows, stored), *_notes(workspace, rows), *_backups(workspace, rows)]
    found += [Holder("remote", remote.name) for remote in load_remotes(workspace.paths)]
    return [
        Holder(kind=each.kind, place=workspace.clean.path(each.place))
        for each in dict.fromkeys(found + transcripts)
    ]


def _relatives(
    workspace: Workspace, rows: Sequence[SessionRow], stored: Sequence[SessionRow]
) -> Iterator[Holder]:
    going = {(row.source, row.id) for row in rows}
    parents = {(row.source, parent) for row in rows for parent in (row.parent_id, row.forked_from) if parent}
    sharing = sessions_by_pk(
        workspace.store, removal.sharing_turns(workspace.store, [row.pk for row in rows])
    )
    shared = {row.pk for row in sharing}
    for other in stored:
        identity = (other.source, other.id)
        if identity in going:
            continue
        if identity in parents:
            yield Holder("parent", ":".join(identity))
        elif other.pk in shared or (other.source, other.forked_from) in going:
            yield Holder("fork", ":".join(identity))


def _notes(workspace: Workspace, rows: Sequence[SessionRow]) -> Iterator[Holder]:
    """Notes and imported conversations that name one of the sessions or quote it."""
    sync_notes(workspace)
    texts = {note.path: note.text for note in all_notes(workspace.store)} | dict(_imports(workspace))
    if not texts:
        return
    runs = {path: set(_runs(text)) for path, text in texts.items()}
    in_notes = set().union(*runs.values())
    messages = removal.messages(workspace.store, [row.pk for row in rows])
    quoted = {run for message in messages for run in _runs(message) if run in in_notes}
    names = re.compile("|".join(rf"\b{re.escape(row.id)}\b" for row in rows))
    for path, text in texts.items():
        if names.search(text) or not quoted.isdisjoint(runs[path]):
            yield Holder("note", path)


def _imports(workspace: Workspace) -> Iterator[tuple[str, str]]:
    try:
        for folder in sorted(conversations_folder(notes_root(workspace.paths.home)).glob("conv-*")):
            yield str(folder), "\n".join(_head(file) for file in folder.glob("*") if file.is_file())
    except (BacktrailError, OSError) as error:
        workspace.warn(f"Imported conversations were not searched for copies: {error}")


def _head(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_IMPORT_HEAD_BYTES).decode("utf-8", "replace")


def _runs(text: str) -> Iterable[int]:
    words = _WORD.findall(text.casefold())
    return map(hash, zip(*(words[start:] for start in range(_QUOTED_WORDS)), strict=False))


def _backups(workspace: Workspace, rows: Sequence[SessionRow]) -> Iterator[Holder]:
    store, identities = workspace.paths.store, {(row.source, row.id) for row in rows}
    for copy in backups.known_copies(workspace.store):
        # One on a disk that is not plugged in may hold them too.
        if backups.holds_any(copy, identities) if os.path.exists(copy) else is_out_of_reach(str(copy)):
            yield Holder("backup", str(copy))
    for name in sorted(os.listdir(store.parent)):
        if name.startswith(f"{store.name}.damaged-"):
            yield Holder("backup", str(store.parent / name))

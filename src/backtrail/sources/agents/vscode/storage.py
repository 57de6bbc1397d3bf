"""Finding chats in a `User` folder, and choosing among the copies of each."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from backtrail.base.log import log_ignored
from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.sources.base import Reading, Ref, Warn
from backtrail.sources.readers.files import entries, file_ref, fingerprint

_UUID = regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TRANSCRIPTS = ("GitHub.copilot-chat/transcripts", "github.copilot-chat/transcripts")


class Chat(NamedTuple):
    """`storage` holds the window's `workspace.json` and `state.vscdb`. One of the files may be missing."""

    storage: str
    document: str | None
    transcript: str | None


def chats(user_folders: Iterable[Path], warn: Warn) -> list[Ref]:
    documents: dict[str, Ref] = {}
    transcripts: dict[str, Ref] = {}
    for storage, names in _storages(user_folders, warn):
        for name in names:
            found = transcripts if name in _TRANSCRIPTS else documents
            for ref in _files(os.path.join(storage, name), storage, warn):
                # Saving a folder as a workspace copies its chats, and work goes on in the copy.
                rival = found.get(ref.id)
                if rival is None or (ref.modified, ref.size) > (rival.modified, rival.size):
                    found[ref.id] = ref
    return [_joined(documents.get(key), transcripts.get(key)) for key in documents | transcripts]


def _storages(user_folders: Iterable[Path], warn: Warn) -> Iterator[tuple[str, list[str]]]:
    """Each window's storage folder, with the folders below it that may hold chats."""
    for user in user_folders:
        for profile in (str(user), *(entry.path for entry in entries(user / "profiles", warn))):
            yield os.path.join(profile, "globalStorage"), ["emptyWindowChatSessions", *_TRANSCRIPTS]
        for workspace in entries(user / "workspaceStorage", warn):
            yield workspace.path, ["chatSessions", _TRANSCRIPTS[0]]


def _files(folder: str, storage: str, warn: Warn) -> Iterator[Ref]:
    listing = entries(folder, warn)
    names = {entry.name for entry in listing}
    for entry in listing:
        stem, _, suffix = entry.name.rpartition(".")
        is_current = suffix == "jsonl" or (suffix == "json" and f"{stem}.jsonl" not in names)
        if (
            is_current
            and stem[:1] not in ("", ".")
            and (ref := file_ref(stem, entry.path, warn, hint=storage))
        ):
            if not _UUID.fullmatch(stem):
                ref.id = _recorded_id(ref.path, ref.fingerprint) or stem
            yield ref


@lru_cache(maxsize=1024)
def _recorded_id(path: str, _fingerprint: str) -> str:
    """VS Code names a file after its chat. One that was renamed has to be opened."""
    from backtrail.sources.agents.vscode.document import load_document
    from backtrail.sources.readers.jsonl import read_objects
    from backtrail.sources.readers.values import mapping, text

    try:
        if os.path.basename(os.path.dirname(path)) == "transcripts":
            return text(mapping(next(read_objects(path, Reading()), {}).get("data")).get("sessionId"))
        return text(load_document(path, Reading()).get("sessionId"))
    except (OSError, SourceError):
        log_ignored()
        return ""  # the read that follows reports it


def _joined(document: Ref | None, transcript: Ref | None) -> Ref:
    ref = document or transcript
    assert ref
    ref.fingerprint += fingerprint(os.path.join(ref.hint, "workspace.json"))
    if document and transcript:
        ref.fingerprint += transcript.fingerprint
        ref.modified = max(ref.modified, transcript.modified)
    ref.hint = Chat(ref.hint, document.path if document else None, transcript.path if transcript else None)
    return ref

"""OpenCode's older layout: one JSON file for each session, message and part."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from backtrail.errors import SourceError
from backtrail.sources.agents.opencode.conversation import (
    READ_PARTS,
    Conversation,
    Json,
    Message,
    last_copied,
)
from backtrail.sources.base import Reading, Ref, Warn
from backtrail.sources.readers.files import (
    entries,
    file_ref,
    fingerprint,
    read_side_json,
    read_side_text,
    watch,
)
from backtrail.sources.readers.records import BROKEN, BadRecord, decode_any
from backtrail.sources.readers.values import mapping, moment, nested

_MAX_FILE_BYTES = 64 << 20


def list_files(storage: Path, elsewhere: Collection[str], warn: Warn) -> Iterator[Ref]:
    for project in entries(storage / "session", warn):
        for entry in entries(project.path, warn):
            session_id = entry.name.removesuffix(".json")
            if session_id != entry.name and session_id not in elsewhere:
                sides = (f"{storage}/message/{session_id}", f"{storage}/todo/{entry.name}")
                if ref := file_ref(session_id, entry.path, warn, extra="".join(map(fingerprint, sides))):
                    ref.size = 0  # any database's copy wins
                    yield ref


def load_files(ref: Ref, reading: Reading) -> Conversation:
    storage = Path(ref.path).parents[2]
    if not (info := _load(ref.path)):
        raise SourceError("it is not a JSON object. Restore the file or move it away.")
    messages = [Message(message, []) for message in _objects(storage / "message" / ref.id, reading)]
    messages.sort(key=lambda message: message.at or 0)
    for message in messages:
        key = message.info["id"]
        # The latest message's files are rewritten in place, which no folder's time shows.
        is_latest = message is messages[-1]
        if is_latest:
            watch(reading, storage / "message" / ref.id / f"{key}.json")
        parts = _objects(storage / "part" / key, reading, is_watched=is_latest)
        message.parts.extend(part for part in parts if part.get("type") in READ_PARTS)
    copied = last_copied(info, messages)
    source = _fork_source(Path(ref.path), info, copied) if copied else None
    return Conversation(info, messages, read_side_json(storage / "todo" / f"{ref.id}.json"), source)


def _objects(folder: Path, reading: Reading, *, is_watched: bool = False) -> Iterator[Json]:
    if is_watched:
        watch(reading, folder)
    for entry in entries(folder, _refuse):
        if entry.name.endswith(".json"):
            if is_watched:
                watch(reading, entry.path)
            if loaded := _load(entry.path):
                yield loaded | {"id": entry.name.removesuffix(".json")}
            else:
                reading.skip(BROKEN)


def _refuse(problem: str) -> None:
    raise SourceError(problem)


def _load(path: str) -> Json:
    try:
        return mapping(decode_any(read_side_text(path, _MAX_FILE_BYTES) or ""))
    except BadRecord:
        return {}


def _fork_source(fork: Path, info: Json, last_copy: Message) -> str | None:
    """The project's oldest session with a message of the same millisecond as the last copied one."""
    began = {path.stem: _created(read_side_json(path)) for path in fork.parent.glob("*.json")}
    for session_id in sorted((key for key in began if began[key] < _created(info)), key=began.__getitem__):
        folder = os.path.join(fork.parents[2], "message", session_id)
        if any(_created(read_side_json(e.path)) == last_copy.at for e in entries(folder, lambda _: None)):
            return session_id
    return None


def _created(record: object) -> float:
    return moment(nested(record, "time.created")) or 0

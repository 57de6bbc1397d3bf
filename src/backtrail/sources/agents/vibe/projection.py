"""Vibe's store: a snapshot from the end of the last turn, and a journal of what has happened since."""

from pathlib import Path
from typing import Any, NamedTuple

from backtrail.errors import SourceError
from backtrail.sources.base import Reading
from backtrail.sources.readers.documents import Json, read_document
from backtrail.sources.readers.files import read_side_json
from backtrail.sources.readers.jsonl import read_objects
from backtrail.sources.readers.values import mapping, mappings, nested, text

_ATTEMPTS = 3


class Projection(NamedTuple):
    """`questions` are the kinds of thing that the client has asked the person, and has no answer to."""

    history: list[Json]
    state: Json
    questions: list[str]


def load_projection(folder: Path, reading: Reading, *, with_history: bool = True) -> Projection:
    """The client deletes old files as it goes, so a read that it overtook starts again."""
    for _ in range(_ATTEMPTS):
        attempt, generation = Reading(), _generation(folder)
        projection = _load(folder, generation, attempt, with_history)
        if generation == _generation(folder):
            if projection is None:
                break
            reading.skipped += attempt.skipped
            return projection
    raise SourceError("its current snapshot is missing or damaged. Restore the folder or move it away.")


def _generation(folder: Path) -> str:
    return _name(nested(read_side_json(folder / "CURRENT"), "generation"))


def _name(value: Any) -> str:
    """A name from the store's own files, which must not lead out of its folder."""
    return Path(text(value).replace("\0", "")).name


def _load(folder: Path, generation: str, reading: Reading, with_history: bool) -> Projection | None:
    snapshot = folder / "generations" / generation
    if not (manifest := mapping(read_side_json(snapshot / "manifest.json"))):
        return None
    state = mapping(nested(read_side_json(snapshot / "projection-state.json"), "snapshot"))
    history = _by_id(nested(state, "history.entries"))
    chunks = nested(manifest, "projection_state.chunks")
    for chunk in chunks if with_history and isinstance(chunks, list) else []:
        try:
            reading.mark = None
            found = read_document(
                folder / "chunks" / f"{_name(chunk)}.json", None, {"id", "createdAt"}, reading
            )
            history |= _by_id(found.records)
        except SourceError:
            reading.skip("in a chunk that is missing or damaged")
    journal = folder / "journal" / _name(nested(manifest, "recovery_journal_segment.path"))
    questions: dict[str, str] = {}
    for record in read_objects(journal, reading) if journal.is_file() else ():
        kind, payload = record.get("type"), mapping(record.get("payload"))
        if kind == "callback_registered":
            questions[text(payload.get("callback_id"))] = text(payload.get("kind"))
        elif kind == "callback_resolved":
            questions.pop(text(payload.get("callback_id")), None)
        for change in mappings(payload.get("delta")) if kind == "projection_delta" else []:
            match change.get("op"):
                case "append_entry" | "replace_entry":
                    history |= _by_id([change.get("entry")])
                case "remove_entry":
                    history.pop(text(change.get("id")), None)
                case "set_history_entries":
                    history = _by_id(change.get("entries"))
                case "set_envelope":
                    state = mapping(change.get("state"))
    return Projection(list(history.values()), state, list(questions.values()))


def _by_id(listed: Any) -> dict[str, Json]:
    return {text(entry.get("id")): entry for entry in mappings(listed)}

"""Thread names and flags, which Codex keeps outside the rollouts."""

from pathlib import Path
from typing import NamedTuple

import apsw

from backtrail.base.paths import recorded_path
from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.sources.base import Reading, Warn
from backtrail.sources.readers.files import entries, read_side_json
from backtrail.sources.readers.jsonl import read_objects
from backtrail.sources.readers.sqlite import columns, query_database
from backtrail.sources.readers.values import mapping, mappings, text

_STATE_NAME = regex(r"state_(\d+)\.sqlite")
_WANTED = ("id", "name", "title", "first_user_message", "cwd", "thread_source")
_LONGEST_NAME = 300


class Thread(NamedTuple):
    name: str = ""
    named_by_user: bool = False
    archived: bool = False
    cwd: str | None = None
    thread_source: str = ""
    imported_from: str = ""


def newest_state_database(folder: Path, warn: Warn) -> str | None:
    numbered = [
        (int(found[1]), e.path) for e in entries(folder, warn) if (found := _STATE_NAME.fullmatch(e.name))
    ]
    return max(numbered)[1] if numbered else None


def read_threads(folder: Path, database_folder: Path, warn: Warn) -> dict[str, Thread]:
    threads: dict[str, Thread] = {}
    if database := newest_state_database(database_folder, warn):
        try:
            threads = query_database(database, _select_threads)
        except SourceError as error:
            warn(f"thread names may be out of date: {error}")
    for thread_id, name in _indexed_names(folder / "session_index.jsonl", warn).items():
        thread = threads.get(thread_id, Thread())
        threads[thread_id] = thread._replace(name=thread.name or name)
    for record in mappings(
        mapping(read_side_json(folder / "external_agent_session_imports.json")).get("records")
    ):
        thread_id, original = (
            text(record.get("imported_thread_id")),
            recorded_path(text(record.get("source_path"))),
        )
        threads[thread_id] = threads.get(thread_id, Thread())._replace(imported_from=original.stem)
    return threads


def _select_threads(connection: apsw.Connection) -> dict[str, Thread]:
    present = columns(connection, "threads")
    if "id" not in present:
        return {}
    # As blobs, so that invalid UTF-8 in one row does not cost the table.
    selected = [f"CAST(substr({name}, 1, 1000) AS BLOB)" if name in present else "NULL" for name in _WANTED]
    archived = "archived" if "archived" in present else "0"
    threads = {}
    for is_archived, *blobs in connection.execute(f"SELECT {archived}, {', '.join(selected)} FROM threads"):
        thread_id, name, title, first, cwd, source = (
            blob.decode("utf-8", "replace").strip() if isinstance(blob, bytes) else "" for blob in blobs
        )
        # Before the `name` column, `title` held the first prompt until /rename overwrote it.
        was_renamed = bool(first) and not first.startswith(title.rstrip("….")) and len(title) < _LONGEST_NAME
        by_user = not name and was_renamed and "name" not in present
        threads[thread_id] = Thread(
            name or (title if was_renamed else ""), by_user, bool(is_archived), cwd or None, source
        )
    return threads


def _indexed_names(path: Path, warn: Warn) -> dict[str, str]:
    try:
        return {text(line.get("id")): text(line.get("thread_name")) for line in read_objects(path, Reading())}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        warn(f"cannot read {path}: {error.strerror}. Check its permissions.")
        return {}

"""Files that look like transcripts, for when a source finds none: its agent may have changed its layout."""

import os
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from backtrail.base.log import ignoring
from backtrail.base.regexes import regex
from backtrail.sources.readers.files import entries

_DATA = regex(r"\.(?:jsonl?|ndjson|db|sqlite3?|pb|bin|cbor|msgpack)(?:\.\w+)?$")
_OF_A_SESSION = regex(r"session|chat|rollout|conversation|transcript|thread|[0-9a-f]{8}-[0-9a-f]{4}-|\.jsonl")
# What agents leave behind when the transcripts themselves have expired.
_LEFTOVER = regex(r"index|log\b|logs\b|history|meta|title|runtime|checkpoint")
NOT_ENTERED = ("memory", "tool-results", "tool-outputs", "snapshot", "session_diff", "node_modules", "bin")
_LEAST_BYTES = 64
_MOST_ENTRIES = 2000


def find_unrecognised_transcript(folders: Iterable[Path]) -> str | None:
    waiting, seen = deque(map(str, folders)), 0
    while waiting and seen < _MOST_ENTRIES:
        for entry in entries(waiting.popleft(), lambda _: None):
            seen += 1
            with ignoring(OSError):
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in NOT_ENTERED:
                        waiting.append(entry.path)
                elif _looks_like_a_transcript(entry):
                    return entry.path
    return None


def _looks_like_a_transcript(entry: os.DirEntry[str]) -> bool:
    name = entry.name.lower()
    is_named_so = _DATA.search(name) and _OF_A_SESSION.search(name) and not _LEFTOVER.search(name)
    return bool(is_named_so) and entry.stat().st_size >= _LEAST_BYTES

"""The last records of a JSON Lines file, which tell what a running session is doing."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backtrail.base.log import log_ignored
from backtrail.sources.readers.records import BadRecord, decode_any

_FIRST_BLOCK_BYTES = 64 << 10
_MOST_BYTES = 16 << 20


def latest_objects(path: str | Path) -> Iterator[dict[str, Any]]:
    """Newest first, from the last 16 MB. A missing or unreadable file has none."""
    try:
        for line in _lines_backwards(path):
            try:
                record = decode_any(line)
            except BadRecord:
                continue
            if isinstance(record, dict):
                yield record
    except OSError:
        log_ignored()
        return


def _lines_backwards(path: str | Path) -> Iterator[bytes]:
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        position = file.seek(0, os.SEEK_END)
        floor, size, rest = max(0, position - _MOST_BYTES), _FIRST_BLOCK_BYTES, b""
        while position > floor:
            start = file.seek(max(floor, position - size))
            rest, *lines = (file.read(position - start) + rest).split(b"\n")
            yield from filter(None, reversed(lines))
            position, size = start, size * 2
        yield rest

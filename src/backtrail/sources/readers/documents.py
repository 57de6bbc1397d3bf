"""Sessions that are one JSON document, which the agent rewrites whole."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.sources.base import Reading
from backtrail.sources.readers.files import read_side_text
from backtrail.sources.readers.records import BROKEN, BadRecord, decode_any, decode_embedded
from backtrail.sources.readers.values import digest, mapping, mappings

Json = dict[str, Any]

MAX_DOCUMENT_BYTES = 256 << 20

_OBJECT_START = regex(r'\{\s*"')
_MOST_FAULTS = 200


class Document(NamedTuple):
    """`fields` are those beside the list of `records`."""

    fields: Json
    records: list[Json]


def read_document(
    path: str | Path, list_field: str | None, telltales: set[str], reading: Reading
) -> Document:
    """With no `list_field`, the document is the list. Every record has the fields named in `telltales`.

    Of a damaged file, the whole records are kept, unless an earlier read gave more.
    """
    content = read_side_text(path, MAX_DOCUMENT_BYTES) or ""
    try:
        whole = decode_any(content)
    except BadRecord:
        document = _salvage(content, list_field, telltales)
        if len(document.records) < max(1, reading.mark or 0):
            raise SourceError(
                "it is damaged or half written; what was read before is kept. "
                "If the agent is not writing to it, restore it or move it away."
            ) from None
        reading.skip(BROKEN)
    else:
        listed = mapping(whole).get(list_field) if list_field else whole
        if not isinstance(listed, list):
            raise SourceError(f"it has no list of `{list_field or 'messages'}`. Run `backtrail doctor`.")
        document = Document(mapping(whole), mappings(listed))
        for _ in range(len(listed) - len(document.records)):
            reading.skip(BROKEN)
    reading.mark = len(document.records)
    return document


def _salvage(content: str, list_field: str | None, telltales: set[str]) -> Document:
    opening = re.search(rf'"{list_field}"\s*:\s*\[', content) if list_field else None
    start = opening.end() if opening else 0
    return Document(
        mapping(decode_embedded(content[:start] + "]}")), list(_records(content, start, telltales))
    )


def _records(content: str, position: int, telltales: set[str]) -> Iterator[Json]:
    decoder, faults = json.JSONDecoder(strict=False), 0
    while faults < _MOST_FAULTS and (found := _OBJECT_START.search(content, position)):
        try:
            record, position = decoder.raw_decode(content, found.start())
        except (ValueError, RecursionError):
            position, faults = found.end(), faults + 1
        else:
            if telltales <= record.keys():
                yield record


class TextKeys:
    """Keys for messages that have neither id nor time. Unlike positions, they outlast a compaction."""

    def __init__(self, session_id: str) -> None:
        self._session_id = session_id
        self._seen: Counter[int] = Counter()

    def of(self, said: str) -> str:
        self._seen[number := digest(said)] += 1
        return f"{self._session_id}/{number}/{self._seen[number]}"

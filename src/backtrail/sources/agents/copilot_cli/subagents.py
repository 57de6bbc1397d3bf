"""Subagents, whose events lie among their parent's, marked by `agentId`."""

import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
from msgspec import Struct, field, json

from backtrail.base.log import ignoring, log_ignored
from backtrail.sources.base import Reading, Ref
from backtrail.sources.events import Event, Facts, Title
from backtrail.sources.readers.files import fingerprint
from backtrail.sources.readers.memo import Memo
from backtrail.sources.readers.records import BadRecord, decode
from backtrail.sources.readers.values import digest, mapping, nested, text

_MAX_LINE_BYTES = 64 << 20
_CHECKED_BYTES = 4096
_OBJECT = json.Decoder(dict[str, object])


class Survey(Struct, array_like=True):
    """One file up to `offset`: where each subagent's first line starts and its last line ends."""

    file: str = ""
    offset: int = 0
    checksum: int = 0
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)


class Span(NamedTuple):
    parent_id: str
    start: int
    end: int


def subagent_refs(parents: Iterable[Ref], folder: Path, cache: Path | None) -> list[Ref]:
    """Finding them means reading the files, so what was found is kept in `cache`."""
    memo, refs = Memo[Survey](cache, "copilot-cli", folder, Survey), []
    for parent in parents:
        key = str(digest(parent.path))
        try:
            survey = memo.current[key] = _survey(parent.path, memo.known.get(key, Survey()))
        except OSError:
            log_ignored()
            continue  # reading the parent reports it
        for agent_id, (start, end) in survey.spans.items():
            span = Span(parent.id, start, end)
            found = {"fingerprint": f"{start}.{end}", "size": end - start, "hint": span}
            refs.append(msgspec.structs.replace(parent, id=agent_id, **found))
    memo.save()
    return refs


def subagent_events(ref: Ref, reading: Reading) -> Iterator[Event]:
    from backtrail.sources.agents.copilot_cli.side_files import read_workspace
    from backtrail.sources.agents.copilot_cli.transcript import Transcript, row_events

    span: Span = ref.hint
    with open(ref.path, "rb") as file:
        context = mapping(nested(_parsed(file.readline(_MAX_LINE_BYTES)), "data.context"))
        cwd = text(context.get("cwd")) or (read_workspace(Path(ref.path).parent) or {}).get("cwd")
        yield Facts(cwd=cwd, parent_id=span.parent_id)
        file.seek(span.start)
        while file.tell() < span.end and (line := file.readline(_MAX_LINE_BYTES)):
            # The parent's read counts the broken lines.
            with ignoring(BadRecord):
                if b'"agentId"' in line and (row := decode(line, Transcript.decoder)).agent_id == ref.id:
                    if row.type == "subagent.started":
                        yield Title(text(nested(_parsed(line), "data.agentDescription")))
                    yield from row_events(row, ref.id, reading)


def _survey(path: str, before: Survey) -> Survey:
    if (signature := fingerprint(path)) == before.file:
        return before
    with open(path, "rb", buffering=1 << 20) as file:
        has_grown = os.fstat(file.fileno()).st_size > before.offset
        is_continued = has_grown and _checksum(file, before.offset) == before.checksum
        offset, spans = (before.offset, dict(before.spans)) if is_continued else (0, {})
        file.seek(offset)
        while line := file.readline(_MAX_LINE_BYTES):
            if not line.endswith(b"\n") and len(line) < _MAX_LINE_BYTES and not _parsed(line):
                break
            if b'"agentId"' in line or b'"Forked from' in line:
                _note(spans, _parsed(line), offset, offset + len(line))
            offset += len(line)
        return Survey(signature, offset, _checksum(file, offset), spans)


def _note(spans: dict[str, tuple[int, int]], record: dict[str, object], start: int, end: int) -> None:
    if agent_id := text(record.get("agentId")):
        spans[agent_id] = (spans.get(agent_id, (start, end))[0], end)
    elif nested(record, "data.infoType") == "fork":
        spans.clear()  # those so far belong to the session that this one was copied from


def _parsed(line: bytes) -> dict[str, object]:
    try:
        return decode(line, _OBJECT)
    except BadRecord:
        return {}


def _checksum(file: IO[bytes], offset: int) -> int:
    """Of the bytes just before `offset`, which a rewind changes."""
    start = file.seek(max(0, offset - _CHECKED_BYTES))
    return zlib.crc32(file.read(offset - start))

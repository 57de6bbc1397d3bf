"""A rewind ends a thread's rollout and starts another, which names the place that it goes on from."""

import os
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from backtrail.base.log import log_ignored
from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.sources.base import Reading, Ref
from backtrail.sources.events import Continued, Event, Follows
from backtrail.sources.readers.values import digest, integer, mapping, moment, text

ID_IN_NAME = regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Segment(NamedTuple):
    """One file of a thread. It goes on from the file with the id `base`, before the ordinal `cut`."""

    path: str
    id: str = ""
    base: str = ""
    cut: int = 0


def file_id(path: str) -> str:
    """The thread's id for its first file, and the segment's own for a later one."""
    return str(["", *ID_IN_NAME.findall(os.path.basename(path))][-1])


def session_meta(path: str) -> dict[str, Any]:
    from backtrail.sources.readers.jsonl import read_objects

    try:
        first = next(read_objects(path, Reading()), {}) if os.path.isfile(path) else {}
    except (OSError, SourceError):
        log_ignored()
        return {}  # the read that follows reports it
    return mapping(first.get("payload")) if first.get("type") == "session_meta" else {}


def in_order(files: list[Ref]) -> list[tuple[Segment, Ref]]:
    """Oldest first, by their own word: the time in a name is local, and a copied file has a new one."""
    dated = {}
    # Of two copies of one file, the longer counts.
    for ref in sorted(files, key=lambda ref: (ref.path.endswith(".jsonl"), ref.size)):
        own, meta = file_id(ref.path), session_meta(ref.path)
        base = mapping(meta.get("history_base"))
        segment = Segment(
            ref.path, own, text(base.get("thread_id")), integer(base.get("end_ordinal_exclusive")) or 0
        )
        dated[own] = ((own != ref.id, moment(meta.get("timestamp")) or ref.modified), segment, ref)
    return [(segment, ref) for _, segment, ref in sorted(dated.values(), key=lambda each: each[0])]


def thread_events(segments: tuple[Segment, ...], reading: Reading) -> Iterator[Event]:
    """Replay the files as they were written. Only the last one can grow."""
    *earlier, last = segments
    layout = digest(repr([(each.id, each.cut, os.path.getsize(each.path)) for each in earlier]))
    part = Reading(reading.mark[1] if reading.mark and reading.mark[0] == layout else None)
    events = _file_events(last, segments, part)
    first = next(events, None)
    if not isinstance(first, Continued):
        for segment in earlier:
            yield from _going_back(segment, segments)
            yield from _whole_file(segment, segments, reading)
        yield from _going_back(last, segments)
    yield from chain([first] if first else [], events)
    reading.mark, reading.more = [layout, part.mark], part.more
    reading.skipped.update(part.skipped)


def _file_events(segment: Segment, segments: tuple[Segment, ...], reading: Reading) -> Iterator[Event]:
    from backtrail.sources.agents.codex.rollout import Rollout

    cuts = {each.cut: Follows(_place(each), segment.id) for each in segments if each.base == segment.id != ""}
    return Rollout(reading, cuts).events(segment.path)


def _whole_file(segment: Segment, segments: tuple[Segment, ...], reading: Reading) -> Iterator[Event]:
    part = Reading()
    part.more = True
    while part.more:
        part.more = False
        yield from (
            event for event in _file_events(segment, segments, part) if not isinstance(event, Continued)
        )
    reading.skipped.update(part.skipped)


def _going_back(segment: Segment, segments: tuple[Segment, ...]) -> Iterator[Event]:
    if len(segments) > 1:
        # A file that builds on none of the thread's own has started over.
        builds_on_own = any(each.id == segment.base for each in segments)
        yield Follows(_place(segment) if builds_on_own else 0, segment.id)


def _place(segment: Segment) -> int:
    return digest(f"{segment.base}/{segment.cut}")

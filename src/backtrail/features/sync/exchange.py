"""Bringing two sides level, by comparing digests and mending what differs.

Neither side remembers the other, so a cut, a restored backup or a long absence is no special case.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, Protocol

from msgspec import Struct, field, structs

from backtrail.core.remotes.messages import Differences
from backtrail.sources.readers.values import digest
from backtrail.store.bundles import Header, Key

BUCKETS = 64

# One change can bring another, as when a mark on a project reaches that project's other sessions.
_MOST_PASSES = 4

Mode = Literal["both ways", "receive", "dry run"]
Parts = Mapping[int, bytes]


class Side(Protocol):
    def compare(self, digests: Sequence[int]) -> Differences: ...

    def header(self, key: Key) -> Header | None: ...

    def parts(self, key: Key, names: Sequence[int]) -> Parts:
        """Those that it still has."""

    def put(self, header: Header, parts: Parts, seen: int | None) -> bool:
        """Whether it took something. `seen` is its own version, which `header` has taken in."""


class Own(Side, Protocol):
    def versions(self) -> dict[Key, int]: ...

    def wanted_parts(self, header: Header) -> list[int]: ...

    def would_take(self, header: Header) -> bool: ...


class Exchanged(Struct):
    sent: set[Key] = field(default_factory=set)
    received: set[Key] = field(default_factory=set)


def bucket_of(key: Key) -> int:
    return digest(f"{key[0]}:{key[1]}") % BUCKETS


def digests_of(versions: Mapping[Key, int]) -> list[int]:
    digests = [0] * BUCKETS
    for key, version in versions.items():
        digests[bucket_of(key)] ^= version
    return digests


def differences(versions: Mapping[Key, int], theirs: Sequence[int]) -> Differences:
    pairs = zip(digests_of(versions), theirs, strict=True)
    buckets = {bucket for bucket, (one, other) in enumerate(pairs) if one != other}
    return Differences(sorted(buckets), [each for each in versions.items() if bucket_of(each[0]) in buckets])


class Exchange:
    """`done` is kept up to date, so that it is true after an error too."""

    def __init__(
        self, own: Own, other: Side, done: Exchanged, progress: Callable[[int, int], None], mode: Mode
    ) -> None:
        self.done = done
        self._own, self._other, self._progress, self._mode = own, other, progress, mode

    def run(self) -> None:
        tried: set[tuple[Key, int | None, int | None]] = set()
        for _ in range(_MOST_PASSES if self._mode == "both ways" else 1):
            ours = self._own.versions()
            found = self._other.compare(digests_of(ours))
            theirs, buckets = dict(found.versions), set(found.buckets)
            keys = theirs.keys() | {key for key in ours if bucket_of(key) in buckets}
            # Some never come level, such as a session that one side has pruned and the other never had.
            due = {(key, ours.get(key), theirs.get(key)) for key in keys if ours.get(key) != theirs.get(key)}
            if not (due := due - tried):
                return
            tried |= due
            for place, (key, _, version) in enumerate(sorted(due, key=lambda each: each[0]), 1):
                self._level(key, self._other.header(key) if version is not None else None)
                self._progress(place, len(due))

    def _level(self, key: Key, theirs: Header | None) -> None:
        if self._mode == "dry run":
            self._foresee(key, theirs)
            return
        # Theirs is merged first, so that what goes back holds both sides.
        if theirs:
            wanted = self._own.wanted_parts(theirs)
            parts = self._other.parts(key, wanted) if wanted else {}
            if len(parts) < len(set(wanted)):
                return  # it has changed meanwhile, and the next pass sees that
            if self._own.put(theirs, parts, None):
                self.done.received.add(key)
        ours = self._own.header(key) if self._mode == "both ways" else None
        if not ours or (theirs and ours.version == theirs.version):
            return
        known = theirs.content if theirs else None
        if ours.content and known and ours.content.stamp == known.stamp:
            ours = structs.replace(ours, content=known)  # only marks differ
        held = set(known.parts if known else ())
        lacking = [name for name in ours.content.parts if name not in held] if ours.content else []
        if self._other.put(ours, self._own.parts(key, lacking), theirs.version if theirs else None):
            self.done.sent.add(key)

    def _foresee(self, key: Key, theirs: Header | None) -> None:
        ours = self._own.header(key)
        if ours and _has_news(ours, theirs):
            self.done.sent.add(key)
        if theirs and _has_news(theirs, ours) and self._own.would_take(theirs):
            self.done.received.add(key)


def _has_news(one: Header, other: Header | None) -> bool:
    if other is None:
        return True
    if any(kind not in other.marks or mark.at > other.marks[kind].at for kind, mark in one.marks.items()):
        return not other.is_forgotten or "forget" in one.marks
    if other.is_forgotten or not one.content:
        return False
    return not other.content or one.content.age > other.content.age

"""What the sources hold now, against what the store has read."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from backtrail.errors import SourceError
from backtrail.sources.base import Ref, Root, Source, Warn
from backtrail.sources.readers.files import fingerprint
from backtrail.sources.readers.unrecognised_files import find_unrecognised_transcript
from backtrail.sources.readers.values import digest
from backtrail.store.records import Checkpoint

# Raise this when the reducer would give other rows for the same events: every source is then read again.
REDUCER_VERSION = 8

# (what is being done, how much of it is done, how much there is)
Progress = Callable[[str, int, int], None]

Identity = tuple[str, str]


class Found(NamedTuple):
    """With `may_be_outdone`, a root that could hold a better copy was out of reach."""

    source: Source
    ref: Ref
    may_be_outdone: bool = False

    @property
    def identity(self) -> Identity:
        return self.source.name, self.ref.id


class Listing(NamedTuple):
    """One source under one root."""

    source: Source
    refs: list[Ref]
    problems: list[str]
    is_reachable: bool = True

    @property
    def is_whole(self) -> bool:
        return self.is_reachable and not self.problems


class Scan(NamedTuple):
    found: dict[Identity, Found]
    listings: list[Listing]

    def covers(self, name: str, path: str | None) -> bool:
        """Whether a transcript at `path` would have been found, so that its absence means deletion."""
        listings = [listing for listing in self.listings if listing.source.name == name]
        holding = [
            each for each in listings if path and any(map(Path(path).is_relative_to, each.source.folders()))
        ]
        return bool(listings) and all(listing.is_whole for listing in holding or listings)


def scan_sources(sources: Iterable[Source], warn: Warn) -> Scan:
    listings = [_list(source) for source in sources]
    troubled = {listing.source.name for listing in listings if not listing.is_whole}
    found: dict[Identity, Found] = {}
    for source, refs, problems, is_reachable in listings:
        if not is_reachable:
            place = place_of_root(source.root)
            warn(f"The root {place} is missing or empty; its sessions are kept. Mount it or correct `roots`.")
        for problem in problems:
            warn(f"{source.name}: {problem}")
        for ref in refs:
            item = Found(source, ref, source.name in troubled)
            if (rival := found.get(item.identity)) is None or _is_better(item, rival):
                found[item.identity] = item
    return Scan(found, listings)


def place_of_root(root: Root) -> Path:
    return root.folder or root.home


def parser_version(source: Source) -> str:
    """The root's host is written into each session, so a change of it counts too."""
    host = f"@{digest(source.root.host):x}" if source.root.host else ""
    return f"{source.version}.{REDUCER_VERSION}{host}"


def place_of(ref: Ref) -> str:
    """A stand-in for the path, which may hold bytes that are not text, or words to redact."""
    return f"{digest(ref.path):x}"


def is_current(item: Found, checkpoint: Checkpoint | None) -> bool:
    if checkpoint is None:
        return False
    if checkpoint.path != place_of(item.ref):
        # Unmounting a root must not hand its sessions to the older copies that are left.
        return (
            item.may_be_outdone and bool(checkpoint.fingerprint) and item.ref.modified < checkpoint.modified
        )
    return (
        checkpoint.fingerprint == item.ref.fingerprint
        and checkpoint.version == parser_version(item.source)
        and all(fingerprint(path) == seen for path, seen in checkpoint.watched.items())
    )


def _list(source: Source) -> Listing:
    if source.root.configured and not _has_entries(place_of_root(source.root)):
        return Listing(source, [], [], is_reachable=False)
    refs: list[Ref] = []
    problems: list[str] = []
    try:
        for ref in source.scan(problems.append):
            # An id goes into commands, so it must be plain text that cannot pass for an option.
            if ref.id.isprintable() and ref.id[:1] not in ("", "-"):
                refs.append(ref)
            else:
                problems.append(f"{ref.path!r} does not have a usable session id. Rename it.")
    except (SourceError, OSError) as error:
        problems.append(str(error))
    except Exception as error:  # a fault in one source must cost that source only
        problems.append(f"listing its sessions failed with {type(error).__name__}: {error}")
    if (
        not refs
        and not problems
        and source.owns_folders
        and (unrecognised := find_unrecognised_transcript(source.folders()))
    ):
        problems.append(
            f"its folder holds data, such as {unrecognised}, but no session was found there. "
            f"{source.label} may have changed its layout: upgrade backtrail, or report this."
        )
    return Listing(source, refs, problems)


def _has_entries(folder: Path) -> bool:
    try:
        with os.scandir(folder) as listing:
            return any(listing)
    except OSError:
        return False


def _is_better(one: Found, other: Found) -> bool:
    """The longer copy wins, and then the one in the earlier root. This machine's comes first."""
    sizes_compare = one.ref.size or other.ref.size
    # A compressed copy's size says nothing about its length.
    if not sizes_compare or os.path.splitext(one.ref.path)[1] != os.path.splitext(other.ref.path)[1]:
        return one.ref.modified > other.ref.modified
    if one.ref.size != other.ref.size:
        return one.ref.size > other.ref.size
    return one.source is other.source and one.ref.modified > other.ref.modified

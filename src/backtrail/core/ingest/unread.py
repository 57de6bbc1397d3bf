"""Conversation in an agent's folders that is newer than what was read from them, whatever its format."""

import heapq
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail.base.log import ignoring
from backtrail.base.regexes import regex
from backtrail.core.ingest.scan import Listing, Scan, place_of_root
from backtrail.sources.base import Ref
from backtrail.sources.readers import latest_exchange
from backtrail.sources.readers.files import entries
from backtrail.sources.readers.memo import Memo
from backtrail.sources.readers.sqlite import last_written
from backtrail.sources.readers.unrecognised_files import NOT_ENTERED
from backtrail.sources.readers.values import digest
from backtrail.store import empty_sessions
from backtrail.store.database import Store

# Clients write a little after a turn has ended, such as its title.
_MARGIN_SECONDS = 60
# Every command looks, so it looks only at the newest. `doctor` goes on.
_MOST_ENTRIES, _MOST_OPENED = 400, 4
_THOROUGH_FACTOR = 100
_UUID = regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAME = regex(r"[\w-]{8,}")


def unread_conversation(store: Store, scan: Scan, *, thorough: bool = False) -> dict[str, str]:
    """Where it is, by source."""
    found = {}
    for listing in scan.listings:
        name = listing.source.name
        if listing.refs and name not in found:
            survey = _Survey(listing, scan, empty_sessions.read_until(store, name))
            if place := survey.first_place(_THOROUGH_FACTOR if thorough else 1):
                found[name] = place
    return found


class _Survey:
    def __init__(self, listing: Listing, scan: Scan, read: dict[str, tuple[str, float]]) -> None:
        self._source = listing.source
        # Of several copies, the one that was read speaks for the session.
        self._refs = {
            ref.id: item.ref if (item := scan.found.get((self._source.name, ref.id))) else ref
            for ref in listing.refs
        }
        self._by_path: dict[str, list[str]] = {}
        for ref in listing.refs:
            self._by_path.setdefault(ref.path, []).append(ref.id)
        self._read = read
        self._latest = max(map(self._accounted_until, self._refs.values()))

    def first_place(self, factor: int) -> str | None:
        paths = set(heapq.nlargest(_MOST_OPENED * factor, self._by_path, key=self._modified))
        if self._source.owns_folders:
            paths.update(_newest_files(self._source.folders(), _MOST_ENTRIES * factor))
        suspects = sorted(filter(None, map(self._suspect, paths)), reverse=True)
        root = self._source.root
        cleared = Memo[bool](root.cache, f"{self._source.name}-cleared", place_of_root(root), bool)
        for written, path, since in suspects[: _MOST_OPENED * factor]:
            key = str(digest(f"{path} {written} {since}"))
            if (factor > 1 or key not in cleared.known) and (place := _place_of_exchange(path, since)):
                return place
            cleared.current[key] = True
        if factor == 1:
            cleared.save()
        return None

    def _modified(self, path: str) -> float:
        return self._refs[self._by_path[path][0]].modified

    def _accounted_until(self, ref: Ref) -> float:
        """What is excluded, forgotten or not read yet is not lost."""
        fingerprint, until = self._read.get(ref.id, ("", 0))
        return until if fingerprint == ref.fingerprint else max(until, ref.modified)

    def _suspect(self, path: str) -> tuple[float, str, float] | None:
        """A file written after its session's last turn or, if it names none, after every session's."""
        is_database = path.endswith(latest_exchange.DATABASE_SUFFIXES)
        if not is_database and not path.endswith(latest_exchange.FILE_SUFFIXES):
            return None
        ids = self._by_path.get(path) or [*_UUID.findall(path), *_NAME.findall(path)]
        named = [self._refs[each] for each in ids if each in self._refs]
        if any(self._read.get(ref.id, ("",))[0] != ref.fingerprint for ref in named):
            return None
        since = max(map(self._accounted_until, named), default=self._latest) + _MARGIN_SECONDS
        with ignoring(OSError):
            written = last_written(path) if is_database else os.stat(path).st_mtime
            return (written, path, since) if written > since else None
        return None


def _place_of_exchange(path: str, since: float) -> str | None:
    if not path.endswith(latest_exchange.DATABASE_SUFFIXES):
        return path if latest_exchange.has_exchange_after(path, since) else None
    table = latest_exchange.table_with_exchange_after(path, since)
    return f"the table `{table}` of {path}" if table else None


def _newest_files(folders: Iterable[Path], most_entries: int) -> Iterator[str]:
    waiting = [(0.0, str(folder)) for folder in folders]
    while waiting and most_entries > 0:
        listing = entries(heapq.heappop(waiting)[1], lambda _: None)
        # A wide folder of folders must not use up the allowance before any file is reached.
        for entry in listing:
            with ignoring(OSError):
                if not entry.is_dir(follow_symlinks=False):
                    most_entries -= 1
                    yield entry.path
                elif entry.name not in NOT_ENTERED:
                    heapq.heappush(waiting, (-entry.stat().st_mtime, entry.path))
        most_entries -= 1

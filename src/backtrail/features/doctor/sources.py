"""Checks of each source: where it looked, what it found, and what became of that."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from backtrail.base.text.prose import count
from backtrail.core.ingest.duplicates import drop_yielded
from backtrail.core.ingest.format_drift import drifted_sources
from backtrail.core.ingest.job import Failed, Job, run_job
from backtrail.core.ingest.scan import Found, Listing, Scan, is_current, place_of_root, scan_sources
from backtrail.core.sessions.installed import searched_places
from backtrail.core.workspace import Workspace
from backtrail.features.doctor.containment import REPORT, contained, failure
from backtrail.model import Check
from backtrail.store import checkpoints, removal
from backtrail.store.sessions import every_session

_MOST_SHOWN = 5


def checks(workspace: Workspace, only: Sequence[str], *, compare: bool) -> Iterator[Check]:
    """`compare` is False if the store cannot be trusted to be up to date."""
    registry = workspace.sources
    scan = scan_sources([each for each in registry.enabled if not only or each.name in only], lambda _: None)
    yield from _roots(scan)
    for plugin, reason in registry.faults.items():
        if not only or plugin.name in only:
            fix = f"Upgrade or uninstall {plugin.package}, or leave it out of `sources`."
            yield Check(f"{plugin.name}: plugin", "fail", f"{plugin.place} is left out: {reason}.", fix)
    tally = _Tally(workspace, scan) if compare else None
    for name in only or registry.names:
        listings = [listing for listing in scan.listings if listing.source.name == name]
        if workspace.settings.sources is not None and name not in workspace.settings.sources:
            if only:
                yield Check(name, "warn", "It is turned off.", "Add it to `sources` in the settings.")
            continue
        for listing in listings:
            yield from _listing(workspace, listing)
        if tally and listings:
            yield from contained(f"{name}: sessions", partial(tally.checks, name))
        for listing in listings:
            if listing.is_reachable:
                yield from contained(f"{name}: checks", listing.source.checks)


def _roots(scan: Scan) -> Iterator[Check]:
    by_place: dict[str, list[Listing]] = {}
    for listing in scan.listings:
        if listing.source.root.configured:
            by_place.setdefault(str(place_of_root(listing.source.root)), []).append(listing)
    for place, listings in by_place.items():
        host = listings[0].source.root.host
        name, described = "roots", f"{place} ({f'host {host}' if host else 'this machine'})"
        if not listings[0].is_reachable:
            detail = f"{described} is missing or empty. Its stored sessions are kept."
            yield Check(name, "warn", detail, "Mount it, or correct `roots`.")
        elif any(os.path.isdir(folder) for listing in listings for folder in listing.source.folders()):
            yield Check(
                name,
                "ok",
                f"{described} holds {count(sum(len(each.refs) for each in listings), 'transcript')}.",
            )
        else:
            fix = 'Give a home folder, or an agent\'s own folder with its name, as in source = "codex".'
            yield Check(name, "warn", f"{described} holds no folder of the sources checked.", fix)


def _listing(workspace: Workspace, listing: Listing) -> Iterator[Check]:
    source = listing.source
    places, exists = searched_places(workspace, source)
    if exists:
        yield Check(source.name, "ok", f"Searched {places}: {count(len(listing.refs), 'transcript')}.")
    elif not source.root.configured:
        yield Check(source.name, "ok", f"Searched {places}: not found.")
    for problem in listing.problems[:_MOST_SHOWN]:
        yield failure(f"{source.name}: listing", problem)


class _Tally:
    """The scan against the store."""

    def __init__(self, workspace: Workspace, scan: Scan) -> None:
        self._workspace, self._scan = workspace, scan
        self._stored = {(row.source, row.id) for row in every_session(workspace.store)}
        self._checkpoints = checkpoints.load_checkpoints(workspace.store)
        self._buried = removal.buried(workspace.store)
        drop_yielded(workspace.store, scan, self._stored)
        self._drifted = drifted_sources(workspace.store, scan, thorough=True)

    def checks(self, name: str) -> Iterator[Check]:
        found = {identity: item for identity, item in self._scan.found.items() if identity[0] == name}
        stored = {identity for identity in self._stored if identity[0] == name}
        behind = [
            item
            for identity, item in found.items()
            if identity not in self._buried and not is_current(item, self._checkpoints.get(identity))
        ]
        absent = found.keys() - stored
        others = {
            "forgotten or pruned": len(absent & self._buried),
            "excluded or passed over": len(absent - self._buried - {item.identity for item in behind}),
            "stored without a transcript in reach": len(stored - found.keys()),
        }
        summary = f"{len(found)} found, {len(found) - len(absent)} of them stored"
        summary += "".join(f"; {number} {what}" for what, number in others.items() if number) + "."
        failures = list(self._failures(behind))
        if name in self._drifted:
            yield Check(f"{name}: sessions", "fail", f"{summary} But {self._drifted[name]}", REPORT)
        elif failures:
            fix = "Correct the files below, or move them away."
            yield Check(f"{name}: sessions", "fail", f"{summary} {len(failures)} cannot be read.", fix)
        elif found or stored:
            yield Check(f"{name}: sessions", "ok", summary)
        yield from failures[:_MOST_SHOWN]
        yield from self._skipped(name, found)

    def _failures(self, behind: list[Found]) -> Iterator[Check]:
        """A session is also behind when its agent is writing to it, so try each."""
        for item in behind:
            state = checkpoints.load_state(self._workspace.store, *item.identity)
            result = run_job(Job(item.source, item.ref, self._workspace.clean.patterns, state))
            if isinstance(result, Failed):
                yield failure(f"{item.source.name}: reading", f"{item.ref.path}: {result.reason}")

    def _skipped(self, name: str, found: dict[tuple[str, str], Found]) -> Iterator[Check]:
        affected = {
            item.ref.path: checkpoint.skipped
            for identity, item in found.items()
            if identity in self._stored
            and (checkpoint := self._checkpoints.get(identity))
            and checkpoint.skipped
        }
        if affected:
            reasons = sum(map(Counter, affected.values()), Counter[str]())
            listed = ", ".join(
                f"{number} {reason}" for reason, number in reasons.most_common(2 * _MOST_SHOWN)
            )
            yield Check(
                f"{name}: records",
                "warn",
                f"Skipped {count(reasons.total(), 'record')} ({listed}) in {count(len(affected), 'file')}, "
                f"such as {next(iter(affected))}. The rest was read.",
                "If a conversation lacks turns, upgrade backtrail; it then reads these files again.",
            )

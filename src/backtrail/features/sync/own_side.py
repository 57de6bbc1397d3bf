"""This machine's side of an exchange: what it offers, and how it takes in what arrives."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager

import msgspec

from backtrail.base.git.address import repository_address
from backtrail.base.locks import exclusive
from backtrail.core.remotes.listing import this_machine
from backtrail.core.remotes.messages import Differences
from backtrail.core.remotes.shared_ids import SharedIds
from backtrail.core.sessions.lookup import is_excluded
from backtrail.core.sessions.shelf import mark_target
from backtrail.core.workspace import Workspace
from backtrail.features.sync.arrivals import Malformed, check_content, checking, unpack_part
from backtrail.features.sync.exchange import Parts, differences
from backtrail.features.upkeep.erase import purge_store
from backtrail.sources.readers.values import digest
from backtrail.store import removal
from backtrail.store import sync_state as state
from backtrail.store.bundles import (
    Content,
    Header,
    Key,
    Mark,
    Packed,
    SessionId,
    load_facts,
    pack_session,
    version_of,
)
from backtrail.store.checkpoints import forgotten
from backtrail.store.merging import Merge, Placement
from backtrail.store.sessions import SessionRow, every_session, session_by_id


def local_checkouts(workspace: Workspace) -> dict[str, str]:
    """The address of each repository here that has one, by its path."""
    known = state.own_repositories(workspace.store)
    found = {path: repository_address(path) for path in known if os.path.isdir(path)}
    return {path: workspace.clean.path(address) for path, address in found.items() if address}


class OwnSide:
    """Make one for each sync, after reading the agents' files. `refused` says which bundles were unusable."""

    def __init__(self, workspace: Workspace) -> None:
        self.machine = this_machine(workspace.paths, workspace.settings)
        self.refused: list[str] = []
        self._workspace, self._store = workspace, workspace.store
        self._packed: tuple[tuple[int, int], Packed] | None = None
        self._has_erased = False
        self._ids = SharedIds(workspace)
        addresses = local_checkouts(workspace)
        self._checkouts = {address: path for path, address in addresses.items()}
        state.link_repositories(self._store, addresses)
        self._rules = str(digest(repr((workspace.clean.version, workspace.settings.exclude))))

    def versions(self) -> dict[Key, int]:
        store = self._store
        state.stamp_changes(store, self._rules)
        stamps, times = state.stamps(store), state.mark_times(store)
        versions = {}
        for (kind, target), at in times.items():
            if kind == "forget":
                source, _, session_id = target.partition(":")
                shared = self._ids.outward((source, session_id))
                versions[shared] = version_of(shared, 0, {kind: at})
        for row in every_session(store):
            if (key := (row.source, row.id)) in stamps and self._is_offered(row):
                targets = {kind: _target(kind, row) for kind in (*state.SESSION_MARKS, "forget")}
                own = {
                    kind: times[kind, target] for kind, target in targets.items() if (kind, target) in times
                }
                shared = self._ids.outward(key)
                versions[shared] = version_of(shared, stamps[key], own)
        return versions | {self._ids.outward(key): version for key, version in state.declined(store).items()}

    def compare(self, digests: Sequence[int]) -> Differences:
        return differences(self.versions(), digests)

    def header(self, key: Key) -> Header | None:
        store, key = self._store, self._ids.inward(key)
        with store.transaction():
            marks = {"forget": mark} if (mark := self._forget_mark(key)) else {}
            row = session_by_id(store, *key)
            if not row or not self._is_offered(row):
                return self._ids.sent(Header(key, None, marks)) if marks else None
            for kind in state.SESSION_MARKS:
                if mark := state.load_mark(store, kind, row.pk, _target(kind, row)):
                    marks[kind] = mark
            return self._ids.sent(Header(key, self._content(row), marks))

    def parts(self, key: Key, names: Sequence[int]) -> Parts:
        row = session_by_id(self._store, *self._ids.inward(key))
        data = self._pack(row).data if names and row and self._is_offered(row) else {}
        return {name: data[name] for name in names if name in data}

    def would_take(self, header: Header) -> bool:
        header = self._ids.received(header)
        return header.content is None or self._admits(header.key, header.content)

    def wanted_parts(self, header: Header) -> list[int]:
        header = self._ids.received(header)
        content, row = header.content, session_by_id(self._store, *header.key)
        if not content or self._stays_forgotten(header) or not self._admits(header.key, content):
            return []
        if row is None:
            return content.parts
        with self._store.transaction():
            if state.current_stamp(self._store, header.key) == content.stamp:
                return []
            held = self._pack(row).data
        return [name for name in content.parts if name not in held]

    def put(self, header: Header, parts: Parts, seen: int | None = None) -> bool:
        """A merge loses nothing, so it need not be on top of the version that the sender has `seen`."""
        try:
            with self._no_refresh(), checking(header.key), self._store.transaction():
                return self._take(self._ids.received(header), parts)
        except Malformed as error:
            self._packed = None
            self.refused.append(self._workspace.clean.path(str(error)))
            return False

    def finish(self) -> None:
        if self._has_erased:
            self._workspace.paths.clear_quotations()
            purge_store(self._workspace)
            self._has_erased = False

    def _no_refresh(self) -> AbstractContextManager[bool]:
        # For one session at a time: two machines that sync with each other at once must not lock each other.
        return exclusive(self._workspace.paths.store_lock("refresh"), None)

    def _is_offered(self, row: SessionRow) -> bool:
        return not is_excluded(self._workspace, row.cwd, row.repository)

    def _pack(self, row: SessionRow) -> Packed:
        if not self._packed or self._packed[0] != (row.pk, row.revision):
            self._packed = (row.pk, row.revision), pack_session(self._store, row.pk)
        return self._packed[1]

    def _content(self, row: SessionRow) -> Content:
        store, packed = self._store, self._pack(row)
        origin, facts = state.origin_of(store, row.pk), load_facts(store, row.pk)
        name = state.machine_name(store, origin.machine) if origin.machine else self.machine.name
        if origin.machine and facts.host == name:
            facts.host = None  # each machine has its own name for the origin
        return Content(
            stamp=state.current_stamp(store, (row.source, row.id)),
            origin=origin.machine or self.machine.id,
            machine=name or "machine",
            facts=facts,
            source_path=row.source_path,
            present=bool(row.present),
            has_work=bool(row.has_work),
            repository=origin.repository,
            worktree=row.worktree,
            git_address=origin.git_address,
            opening=row.opening,
            subject=row.subject,
            message_count=row.message_count,
            last_number=packed.last_number,
            parts=list(packed.data),
        )

    def _forget_mark(self, key: Key) -> Mark | None:
        if not (at := state.mark_time(self._store, "forget", ":".join(key))):
            return None
        reason, _, family = state.burial(self._store, key) or ("", 0, "")
        return Mark(at, [family] if reason == "forgotten" else None)

    def _stays_forgotten(self, header: Header) -> bool:
        marks = filter(None, (self._forget_mark(header.key), header.marks.get("forget")))
        latest = max(marks, key=lambda mark: mark.at, default=None)
        return latest is not None and latest.value is not None

    def _admits(self, key: Key, content: Content) -> bool:
        """`exclude` and `prune` are this machine's own affair."""
        facts, checkout = content.facts, self._checkouts.get(content.git_address or "")
        if is_excluded(self._workspace, facts.cwd, content.repository, checkout):
            return False
        family = [key, (key[0], facts.parent_id)] if facts.parent_id and facts.kind != "main" else [key]
        for member in family:
            reason, as_of, _ = state.burial(self._store, member) or ("", 0, "")
            if reason == "pruned" and (facts.updated_at or 0) <= as_of:
                return False
            if reason == "forgotten" and member != key:
                return False
        return True

    def _take(self, header: Header, parts: Parts) -> bool:
        store, key, content = self._store, header.key, header.content
        has_changed = self._take_forget(key, header.marks.get("forget"))
        if content is None or self._stays_forgotten(header):
            return has_changed
        check_content(content)
        if not self._admits(key, content):
            if not session_by_id(store, *key):
                state.decline(store, key, self._ids.sent(header).version)
            return has_changed
        has_changed |= self._take_content(key, content, parts)
        if row := session_by_id(store, *key):
            stamp = state.current_stamp(store, key)
            for kind in state.SESSION_MARKS:
                mark, target = header.marks.get(kind), _target(kind, row)
                if mark and mark.at > state.mark_time(store, kind, target):
                    state.save_mark(store, self._workspace.clean, kind, row.pk, target, mark)
                    has_changed = True
            state.save_stamp(store, key, stamp)  # a name makes a new revision, but no new content
        return has_changed

    def _take_content(self, key: Key, content: Content, parts: Parts) -> bool:
        store, row = self._store, session_by_id(self._store, *key)
        stamp = state.current_stamp(store, key) if row else 0
        if stamp == content.stamp:
            return False
        held = self._pack(row).keys if row else {}
        if any(name not in parts and name not in held for name in content.parts):
            return False  # ours has changed since the sender looked
        prevails = row is None or content.age > (row.updated_at or 0, stamp)
        state.unbury(store, key)
        merge = Merge(store, self._workspace.clean, key, content, prevails=prevails)
        for name in content.parts:
            if name not in held:
                merge.add(unpack_part(name, parts[name]), keep_diffs=self._workspace.settings.keep_diffs)
        merge.finish([turn for name in content.parts for turn in held.get(name, ())], self._place(content))
        is_mixed = merge.has_more if prevails else merge.has_gained
        later = content.stamp if prevails else stamp
        state.save_stamp(store, key, state.next_stamp(stamp, content.stamp) if is_mixed else later)
        return prevails or merge.has_gained

    def _place(self, content: Content) -> Placement:
        if content.origin == self.machine.id:
            return Placement(None, content.facts.host, None)
        if not (name := state.machine_name(self._store, content.origin)):
            state.rename_machine(self._store, content.origin, name := content.machine)
        checkout = self._checkouts.get(content.git_address or "")
        return Placement(content.origin, content.facts.host or name, checkout)

    def _take_forget(self, key: Key, mark: Mark | None) -> bool:
        store, target = self._store, ":".join(key)
        if not mark or mark.at <= state.mark_time(store, "forget", target):
            return False
        if mark.value is not None:
            (family,) = msgspec.convert(mark.value, tuple[SessionId])
            self._erase(key)
            state.bury(store, key, family)
        elif key in forgotten(store):
            removal.lift_tombstones(store, [removal.Tombstone(*key, "forgotten", None)])
        state.set_mark_time(store, "forget", target, mark.at)
        return True

    def _erase(self, key: Key) -> None:
        """With its subagents, also those that the machine which forgot it never saw."""
        if not (row := session_by_id(self._store, *key)):
            return
        others = [
            each for each in every_session(self._store) if each.kind != "main" and each.id != row.parent_id
        ]
        for family in removal.families([row, *others]):
            if family.head.pk == row.pk:
                removal.delete_family(self._store, family, "forgotten")
        self._has_erased = True


def _target(kind: str, row: SessionRow) -> str:
    return mark_target("project" if kind == "project" else "session", row)

"""Bringing the keyword index up to date with the store, in short transactions that can stop anywhere."""

import math
import time
from collections import deque
from collections.abc import Callable
from itertools import count, islice

from backtrail.base import subprocesses
from backtrail.base.locks import exclusive
from backtrail.base.log import ignoring, log_step
from backtrail.base.text.chunks import Piece, pack
from backtrail.core.notes.sync import sync_notes
from backtrail.core.workspace import Workspace
from backtrail.errors import StoreError
from backtrail.features.search.output_indexing import index_output, second_process, waiting_blocks
from backtrail.features.search.pieces import session_pieces, turn_pieces
from backtrail.store import search_writes as writes
from backtrail.store import sessions
from backtrail.store.database import Store
from backtrail.store.search_schema import NOTES, Lane, lane_start, reading, writing
from backtrail.store.search_writes import ChunkWriter
from backtrail.store.sessions import SessionRow

# Writing the terms that were gathered takes as long again.
_GATHERING_SECONDS = 0.1
# Long enough for a writer that is polling for its turn to get it.
_PAUSE_SECONDS = 0.004
_PAGE_BYTES = 1 << 20
_PAGE_TURNS = 4000
_SECOND_PROCESS_FROM_BYTES = 3 << 20
_QUEUED_AT_ONCE = 250
_MERGE_FROM_OWNERS = 100
_POLL_SECONDS = 0.03


def make_current(workspace: Workspace) -> bool:
    """Read and index as far as the workspace allows, and return whether all that is stored is indexed."""
    if not (allowed := workspace.freshness):
        return is_current(workspace.store)
    workspace.ensure_fresh()
    return catch_up(workspace, wait=allowed.wait, budget=allowed.budget)


def catch_up(workspace: Workspace, *, wait: float | None = 30, budget: float | None = None) -> bool:
    """Index what the store and the notes folder have gained, and return whether that is everything.

    It does not read the agents' files: refresh first. `wait` is how long to wait for another catch-up, None
    for ever. After `budget` seconds it starts no more work. A thread must pass a workspace of its own.
    """
    started = time.monotonic()
    deadline = None if budget is None else started + budget
    store = workspace.store
    if store.is_read_only:
        return _is_current_as_it_stands(workspace)
    sync_notes(workspace, deadline=deadline)
    if is_current(store):
        return True
    with exclusive(workspace.paths.store_lock("search"), wait) as won:
        if won:
            _CatchUp(store, workspace.progress or (lambda *_: None), deadline).run()
    log_step("indexed", started)
    return is_current(store)


def catch_up_notes(workspace: Workspace) -> None:
    """Index the notes alone, so that saving or finding one never waits for the sessions."""
    store = workspace.store
    sync_notes(workspace)
    with reading(store) as has_index:
        if has_index and not writes.stale_notes(store):
            return
    with writing(store):
        notes = deque(NOTES + note for note in writes.stale_notes(store))
    _CatchUp(store, lambda *_: None, None).index_owners(notes)


def index_sessions(store: Store) -> None:
    """For a store in memory. It has no notes, and neither a lock nor a second process is of use to it."""
    _CatchUp(store, lambda *_: None, math.inf).run()


def is_current(store: Store) -> bool:
    with reading(store) as has_index:
        return has_index and not (
            writes.stale_sessions(store) or writes.stale_notes(store) or writes.waiting_blocks(store)
        )


def _is_current_as_it_stands(workspace: Workspace) -> bool:
    with ignoring(StoreError):  # a note has changed
        sync_notes(workspace)
        if is_current(workspace.store):
            return True
    workspace.warn(workspace.store.needs_writing("what is not indexed yet cannot be found"))
    return False


class _CatchUp:
    def __init__(
        self, store: Store, progress: Callable[[str, int, int], None], deadline: float | None
    ) -> None:
        self._store, self._progress, self._deadline = store, progress, deadline

    def run(self) -> None:
        with writing(self._store):
            unindexed = writes.unindexed_output_bytes(self._store)
        if (
            self._deadline is None
            and subprocesses.usable_cores() > 1
            and unindexed >= _SECOND_PROCESS_FROM_BYTES
        ):
            self._index_side_by_side()
        # Indexing a session can take turns back from its forks, which the second round then settles.
        for _ in range(2):
            self.index_owners(self._stale_owners())
        total = len(waiting_blocks(self._store))
        if total and self._has_time():
            for left in index_output(self._store, self._has_time):
                self._progress("Indexing output", total - left, total)

    def index_owners(self, owners: deque[int]) -> None:
        total = len(owners)
        while owners and self._has_time():
            with writing(self._store), ChunkWriter(self._store) as writer:
                until = time.monotonic() + _GATHERING_SECONDS
                while owners and time.monotonic() < until:
                    index = _index_note if owners[0] > NOTES else _index_session
                    if index(writer, owners[0]):
                        owners.popleft()
            self._progress("Indexing words", total - len(owners), total)
            if owners:
                time.sleep(_PAUSE_SECONDS)
        if total >= _MERGE_FROM_OWNERS:
            self._merge()

    def _has_time(self) -> bool:
        return self._deadline is None or time.monotonic() < self._deadline

    def _stale_owners(self) -> deque[int]:
        with writing(self._store):
            notes = [NOTES + note for note in writes.stale_notes(self._store)]
            return deque(notes + writes.stale_sessions(self._store))

    def _merge(self) -> None:
        for step in count():
            with writing(self._store):
                if not self._has_time() or not writes.merge_some(self._store, is_first=step == 0):
                    return
            time.sleep(_PAUSE_SECONDS)

    def _index_side_by_side(self) -> None:
        owners = self._stale_owners()
        for start in range(0, len(owners), _QUEUED_AT_ONCE):
            with writing(self._store):
                for owner in islice(owners, start, start + _QUEUED_AT_ONCE):
                    writes.queue_blocks(self._store, owner)
        total = len(waiting_blocks(self._store))
        with second_process(self._store) as process:
            self.index_owners(owners)
            while process.poll() is None:
                self._progress("Indexing output", total - len(waiting_blocks(self._store)), total)
                time.sleep(_POLL_SECONDS)


def _index_note(writer: ChunkWriter, owner: int) -> bool:
    store = writer.store
    if note := writes.note_text(store, owner - NOTES):
        title, tags, text = note
        heading = [Piece(0, "title", title), Piece(0, "tag", " ".join(tags))]
        writer.replace(lane_start(owner, Lane.PROSE), list(pack([Piece(0, "note", text)])))
        writer.replace(lane_start(owner, Lane.TITLE), list(pack(heading)))
        writes.mark_seen(store, owner)
    return True


def _index_session(writer: ChunkWriter, session: int) -> bool:
    """Index one page of its turns, and return whether it was the last."""
    store = writer.store
    found = sessions.sessions_by_pk(store, [session])
    if not found:
        return True
    row, end = found[0], None
    if first := writes.first_unseen_turn(store, session):
        end = writes.page_end(store, session, first, _PAGE_BYTES, _PAGE_TURNS)
    described = session_pieces(store, row)
    for lane in Lane:
        if lane in described:
            writer.replace(lane_start(session, lane), list(pack(described[lane])))
        elif first:
            _index_turns(writer, row, lane, first, end)
    if end is None:
        writes.queue_blocks(store, session)
    has_summary = any(piece.label == "summary" and piece.text for piece in described[Lane.ABOUT])
    writes.mark_seen(store, session, row.revision, end, has_summary=has_summary)
    return end is None


def _index_turns(writer: ChunkWriter, row: SessionRow, lane: Lane, first: int, end: int | None) -> None:
    store = writer.store
    restart = writes.restart_before(store, row.pk, lane, first)
    turns = writes.credited_turns(store, row.pk, restart.turn, end, writes.LANE_TURNS[lane])
    pieces = (
        piece._replace(skip=restart.skip) if piece.turn == restart.turn else piece
        for piece in turn_pieces(store, row, lane, turns)
    )
    writer.replace(restart.chunk, list(pack(pieces)), end)

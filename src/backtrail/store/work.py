"""Saving and loading what sessions did: edits, commits, pull requests, requests and usage limits."""

from collections.abc import Collection, Iterable

from msgspec import Struct, json, structs

from backtrail.base.clock import to_datetime
from backtrail.model import Commit, Edit, PullRequest
from backtrail.store import outputs
from backtrail.store.database import Row, Store
from backtrail.store.records import FileChange, NewLimit, Work


def save_work(store: Store, source: str, session: int, revision: int, work: Work) -> None:
    """Nothing is deleted: a row that the transcript has lost stays, as its turn does."""
    _save(store, "edits", session, revision, work.edits.values())
    _save(store, "commits", session, revision, work.commits.values())
    _save(store, "pull_requests", session, revision, work.pull_requests.values())
    _save(store, "requests", session, revision, work.requests.values())
    save_limits(store, source, work.limits.values())


def save_limits(store: Store, source: str, limits: Iterable[NewLimit]) -> None:
    store.run_many(
        """INSERT INTO limits VALUES (?1, ?2, ?3, ?4, ?5)
           ON CONFLICT DO UPDATE SET (used_percent, resets_at, seen_at) = (?3, ?4, ?5) WHERE seen_at <= ?5""",
        [(source, *structs.astuple(limit)) for limit in limits],
    )


def load_edits(store: Store, sessions: Collection[int], *, with_patch: bool = True) -> list[Edit]:
    """The sessions' own, in the order in which they were made."""
    columns = f"path, moved_from, change, added, removed, {'hunks' if with_patch else 'NULL'}, superseded"
    return [
        Edit(
            session_id=session_id,
            turn=turn,
            at=to_datetime(at),
            path=path,
            moved_from=moved_from,
            patch=_patch(path, moved_from, change, hunks) if hunks else None,
            added=added,
            removed=removed,
            superseded=bool(superseded),
        )
        for session_id, turn, at, path, moved_from, change, added, removed, hunks, superseded in _load(
            store, "edits", columns, sessions
        )
    ]


def load_commits(store: Store, sessions: Collection[int]) -> list[Commit]:
    found = _load(store, "commits", "hash, work.subject, work.branch", sessions)
    return [
        Commit(
            session_id=session_id, turn=turn, at=to_datetime(at), hash=name, subject=subject, branch=branch
        )
        for session_id, turn, at, name, subject, branch in found
    ]


def load_pull_requests(store: Store, sessions: Collection[int]) -> list[PullRequest]:
    return [
        PullRequest(session_id=session_id, turn=turn, at=to_datetime(at), url=url)
        for session_id, turn, at, url in _load(store, "pull_requests", "url", sessions)
    ]


def _save(store: Store, table: str, session: int, revision: int, rows: Collection[Struct]) -> None:
    if not rows:
        return
    names = next(iter(rows)).__struct_fields__
    columns = ", ".join(names)
    # A diff that was kept stays when diffs are turned off.
    latest = ", ".join(f"coalesce(excluded.{name}, {name})" for name in names)
    store.run_many(
        f"""INSERT INTO {table} (session, revision, {columns}) VALUES (?, ?{", ?" * len(names)})
            ON CONFLICT DO UPDATE SET (revision, {columns}) = (excluded.revision, {latest})
            WHERE ({columns}) IS NOT ({latest})""",
        [(session, revision, *structs.astuple(row)) for row in rows],
    )


def _load(store: Store, table: str, columns: str, sessions: Collection[int]) -> list[Row]:
    """Each row begins with its session's id, and its turn's number and time."""
    return store.rows(
        f"""SELECT sessions.id, number, at, {columns} FROM {table} AS work
            JOIN turns ON turns.session = work.session AND turns.key = work.turn_key
            JOIN sessions ON sessions.pk = work.session
            WHERE work.session IN (SELECT value FROM json_each(?)) AND NOT inherited
            ORDER BY at, position, work.pk""",
        (json.encode(list(sessions)).decode(),),
    )


def _patch(path: str, moved_from: str | None, change: FileChange, hunks: bytes) -> str:
    old = "/dev/null" if change == "added" else moved_from or path
    new = "/dev/null" if change == "deleted" else path
    return f"--- {old}\n+++ {new}\n{outputs.unpack_text(hunks)}"

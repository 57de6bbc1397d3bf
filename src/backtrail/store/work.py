"""What sessions did: edits, commits, pull requests and usage limits. `usage.py` adds up the requests."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct, json, structs

from backtrail.base.clock import to_datetime
from backtrail.model import Commit, Edit, Limit, PullRequest
from backtrail.store import outputs
from backtrail.store.database import Row, Store
from backtrail.store.records import FileChange, NewLimit, Work


class CommitCall(NamedTuple):
    """The call ran at some time from `at` to `until`, when someone next spoke."""

    session: int
    turn: int
    at: float
    until: float | None
    command: str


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


def load_limits(store: Store) -> list[Limit]:
    return [
        Limit(
            source=source,
            window_minutes=minutes,
            used_percent=used,
            resets_at=to_datetime(resets_at),
            seen_at=datetime.fromtimestamp(round(seen_at, 3), UTC),
        )
        for source, minutes, used, resets_at, seen_at in store.rows("SELECT * FROM limits ORDER BY 1, 2")
    ]


def load_edits(
    store: Store, sessions: Collection[int], *, with_patch: bool = True, names: Collection[str] | None = None
) -> list[Edit]:
    """The sessions' own, in the order in which they were made. `names` are endings of the paths wanted."""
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
            store, "edits", columns, sessions, names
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


def commits_named(store: Store, prefix: str) -> list[tuple[int, str]]:
    """The session and the recorded hash of each commit. Either hash may be the shorter."""
    return store.rows(
        "SELECT session, hash FROM commits WHERE substr(hash, 1, length(?1)) = substr(?1, 1, length(hash))",
        (prefix,),
    )


def silent_commit_calls(store: Store, sessions: Collection[int]) -> list[CommitCall]:
    """Shell calls that mention committing, and recorded no commit."""
    found = store.rows(
        """SELECT session, number, at,
                  coalesce((SELECT later.at FROM turns AS later
                            WHERE later.session = turn.session AND later.number > turn.number
                              AND later.role != 'tool' ORDER BY later.number LIMIT 1),
                           (SELECT updated_at FROM sessions WHERE pk = turn.session)),
                  text
           FROM turns AS turn
           WHERE session IN (SELECT value FROM json_each(?)) AND kind = 'shell' AND instr(text, 'commit')
             AND at IS NOT NULL AND NOT inherited AND NOT refused
             AND NOT EXISTS (SELECT 1 FROM commits WHERE session = turn.session AND turn_key = turn.key)
           ORDER BY at""",
        (json.encode(list(sessions)).decode(),),
    )
    return [CommitCall(*row) for row in found]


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


def _load(
    store: Store, table: str, columns: str, sessions: Collection[int], names: Collection[str] | None = None
) -> list[Row]:
    """Each row begins with its session's id, and its turn's number and time."""
    is_named = " OR ".join(f"substr(path, -length(?{n})) = ?{n}" for n, _ in enumerate(names or (), 2))
    return store.rows(
        f"""SELECT sessions.id, number, at, {columns} FROM {table} AS work
            CROSS JOIN turns ON turns.session = work.session AND turns.key = work.turn_key
            JOIN sessions ON sessions.pk = work.session
            WHERE work.session IN (SELECT value FROM json_each(?1)) AND NOT inherited AND ({is_named or 1})
            ORDER BY at, position, work.pk""",
        (json.encode(list(sessions)).decode(), *(names or ())),
    )


def _patch(path: str, moved_from: str | None, change: FileChange, hunks: bytes) -> str:
    old = "/dev/null" if change == "added" else moved_from or path
    new = "/dev/null" if change == "deleted" else path
    return f"--- {old}\n+++ {new}\n{outputs.unpack_text(hunks)}"

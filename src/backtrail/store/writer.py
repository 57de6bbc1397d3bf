"""Committing one batch: its turns, the session's state and the checkpoint, together."""

import msgspec
from msgspec import json

from backtrail.base.git.layout import Checkout
from backtrail.base.scrub import differs_only_in_marks
from backtrail.sources.readers.values import digest
from backtrail.store import outputs
from backtrail.store.checkpoints import save_checkpoint
from backtrail.store.database import Store
from backtrail.store.forks import link_copies
from backtrail.store.handovers import link_handovers
from backtrail.store.records import Batch, SessionFacts
from backtrail.store.turns import recount
from backtrail.store.work import save_work

# A rewritten file may have lost the record that gave these.
_REMEMBERED = ("cwd", "branch", "forked_from", "continued_from", "agent_title", "user_title", "plan")
_SET_FACTS = ", ".join(
    f"{name} = coalesce(:{name}, {name})" if name in _REMEMBERED else f"{name} = :{name}"
    for name in SessionFacts.__struct_fields__
)


def write_batch(store: Store, batch: Batch, checkout: Checkout | None) -> bool:
    """Return whether the session was stored, rather than passed over."""
    with store.transaction():
        known = store.rows("SELECT pk FROM sessions WHERE id = ? AND source = ?", (batch.id, batch.source))
        if _is_buried(store, batch) or (known and _is_older_copy(store, known[0][0], batch)):
            return False
        session, revision = store.rows(
            """INSERT INTO sessions (source, id) VALUES (?, ?)
               ON CONFLICT DO UPDATE SET revision = revision + 1 RETURNING pk, revision""",
            (batch.source, batch.id),
        )[0]
        if known and (batch.is_partial or batch.all_keys is not None):
            _keep_reworded(store, session, revision, batch)
        write_turns(store, session, revision, batch)
        save_work(store, batch.source, session, revision, batch.work)
        for block in batch.blocks:
            outputs.save_block(store, session, block, may_exist=bool(known))
        if known and batch.all_keys is not None:
            _supersede_missing(store, session, revision, batch.all_keys)
            outputs.drop_unused_blocks(store, session)
        # Halfway through a second read, the stored state is still the newer one.
        if not (known and batch.is_partial):
            _write_facts(store, session, batch, checkout)
        if not batch.is_partial:
            link_copies(store, session)
            link_handovers(store, session)
        recount(store, session)
        save_checkpoint(store, batch.source, batch.id, batch.checkpoint)
    return True


def _is_buried(store: Store, batch: Batch) -> bool:
    """Checked at commit, since a session can be forgotten while a worker is reading it."""
    ids = (batch.source, batch.id, batch.facts.parent_id if batch.facts.kind != "main" else None)
    for buried, reason, as_of in store.rows(
        "SELECT id, reason, as_of FROM tombstones WHERE source = ? AND id IN (?, ?)", ids
    ):
        newest = batch.checkpoint.modified if batch.is_partial else batch.facts.updated_at
        if reason == "forgotten" or (newest or 0) <= (as_of or 0):
            return True
        if buried == batch.id:
            store.rows("DELETE FROM tombstones WHERE source = ? AND id = ?", (batch.source, batch.id))
    return False


def _is_older_copy(store: Store, session: int, batch: Batch) -> bool:
    """A stale copy has nothing new, and is another or an older file. A rewind is neither."""
    if batch.all_keys is None:
        return False
    stored: dict[int, bool] = dict(
        store.rows("SELECT key, superseded FROM turns WHERE session = ?", (session,))
    )
    current = {key for key, superseded in stored.items() if not superseded}
    lacking = current.difference(batch.all_keys, (turn.key for turn in batch.turns))
    if not lacking or not stored.keys() >= set(batch.all_keys):
        return False
    path, updated_at = store.rows("SELECT source_path, updated_at FROM sessions WHERE pk = ?", (session,))[0]
    last_seen = store.value(
        "SELECT modified FROM checkpoints WHERE source = ? AND id = ?", (batch.source, batch.id)
    )
    is_older_file = batch.checkpoint.modified < (last_seen or updated_at or 0)
    return path != batch.source_path or is_older_file or not batch.all_keys


def _keep_reworded(store: Store, session: int, revision: int, batch: Batch) -> None:
    """A message whose id now has other words, and not merely more, stays under a new key."""
    is_correction = store.value(
        """SELECT NOT has_work OR version != ? FROM sessions LEFT JOIN checkpoints USING (source, id)
           WHERE pk = ?""",
        (batch.checkpoint.version, session),
    )
    messages = {turn.key: turn.text for turn in batch.turns if turn.role in ("user", "assistant")}
    for number, key, before in store.rows(
        "SELECT number, key, text FROM turns WHERE session = ? AND key IN (SELECT value FROM json_each(?))",
        (session, json.encode(list(messages)).decode()),
    ):
        now = messages[key]
        is_same = now.startswith(before) or differs_only_in_marks(before, now)
        is_unfinished = batch.is_partial and before.startswith(now)
        # A better reader has only left out what nobody said.
        is_trimmed = is_correction and all(line in before for line in now.splitlines())
        if not (is_same or is_unfinished or is_trimmed):
            store.rows(
                "UPDATE turns SET key = ?, superseded = 1, revision = ? WHERE key = ? AND session = ?",
                (digest(f"{key}\0{number}"), revision, key, session),
            )


def write_turns(store: Store, session: int, revision: int, batch: Batch) -> None:
    store.run_many(
        """UPDATE turns SET status = ?, refused = ?, paths = coalesce(?, paths), revision = ?
           WHERE key = ? AND session = ?""",
        (
            (done.status, done.refused, _encode_paths(done.paths), revision, done.key, session)
            for done in batch.outcomes
        ),
    )
    store.run_many(
        "UPDATE turns SET superseded = 1, revision = ? WHERE key = ? AND session = ?",
        ((revision, key, session) for key in batch.retracted),
    )
    store.run_many(
        """INSERT INTO turns
             (session, revision, number, key, position, role, text, at, tool, kind, paths, status, superseded,
              refused)
           VALUES (?1, ?2, (SELECT coalesce(max(number), 0) + 1 FROM turns WHERE session = ?1),
                   ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
           ON CONFLICT (key, session) DO UPDATE
           SET (revision, position, role, text, at, tool, kind, paths, status, superseded, refused)
             = (?2, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
           WHERE (position, role, text, at, tool, kind, paths, status, superseded, refused)
             IS NOT (?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)""",
        (
            (
                session,
                revision,
                t.key,
                t.position,
                t.role,
                t.text,
                t.at,
                t.tool,
                t.kind,
                _encode_paths(t.paths),
                t.status,
                t.superseded,
                t.refused,
            )
            for t in batch.turns
        ),
    )
    store.run_many(
        "UPDATE turns SET inherited = 1, revision = ? WHERE key = ? AND session = ? AND NOT inherited",
        ((revision, key, session) for key in batch.inherited_keys),
    )
    if batch.inherited_count:
        store.rows(
            """UPDATE turns SET inherited = 1, revision = ?
               WHERE session = ? AND position < ? AND NOT inherited AND NOT superseded""",
            (revision, session, batch.inherited_count),
        )


def _encode_paths(paths: tuple[str, ...]) -> str | None:
    return json.encode(paths).decode() if paths else None


def _supersede_missing(store: Store, session: int, revision: int, keys: list[int]) -> None:
    store.rows(
        """UPDATE turns SET superseded = 1, revision = ?
           WHERE session = ? AND NOT superseded AND key NOT IN (SELECT value FROM json_each(?))""",
        (revision, session, json.encode(keys).decode()),
    )


def _write_facts(store: Store, session: int, batch: Batch, checkout: Checkout | None) -> None:
    values = msgspec.structs.asdict(batch.facts)
    values |= {name: json.encode(values[name]).decode() for name in ("metadata", "todos")}
    store.rows(
        f"""UPDATE sessions
            SET {_SET_FACTS}, source_path = :path, present = 1, has_work = 1, origin_machine = NULL
            WHERE pk = :pk""",
        values | {"path": batch.source_path, "pk": session},
    )
    # Without a checkout the old link stays: the worktree may have been removed since.
    if checkout:
        store.rows("UPDATE sessions SET repository = ?, worktree = ? WHERE pk = ?", (*checkout, session))

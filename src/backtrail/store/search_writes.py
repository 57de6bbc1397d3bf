"""Finding what the search index has not seen, and writing it. Call these inside `reading` or `writing`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from msgspec import Struct, json

from backtrail.base.text.chunks import Chunk
from backtrail.base.text.terms import identifier_parts, spaced
from backtrail.model import Role, ToolKind, ToolStatus
from backtrail.store.database import Store
from backtrail.store.forks import IS_CREDITED
from backtrail.store.search_schema import LANE_SIZE, NOTES, OWNER_SHIFT, Lane, lane_start

_MERGED_PAGES = 500


class IndexedTurn(Struct, gc=False):
    number: int
    role: Role
    tool: str | None
    kind: ToolKind | None
    status: ToolStatus | None
    paths: str | None
    key: int
    output_block: int | None
    text: str


class Restart(NamedTuple):
    """The chunk from which a lane is packed again, and where in which turn that chunk begins."""

    chunk: int
    turn: int = 0
    skip: int = 0


class WaitingBlock(NamedTuple):
    block: int
    session: int
    turns: int


def stale_sessions(store: Store) -> list[int]:
    """In ascending order, which FTS5 writes fastest."""
    found = store.rows(
        """SELECT pk FROM sessions LEFT JOIN d_search_owners AS seen ON owner = pk
           WHERE seen.revision IS NOT sessions.revision OR next_turn IS NOT NULL ORDER BY pk"""
    )
    return [pk for (pk,) in found]


def stale_notes(store: Store) -> list[int]:
    query = f"SELECT pk FROM notes WHERE {NOTES} + pk NOT IN (SELECT owner FROM d_search_owners) ORDER BY pk"
    return [pk for (pk,) in store.rows(query)]


def note_text(store: Store, note: int) -> tuple[str, list[str], str] | None:
    """Its title, its tags, and its summary and body as one text."""
    query = "SELECT title, tags, concat_ws(char(10, 10), summary, text) FROM notes WHERE pk = ?"
    for title, tags, text in store.rows(query, (note,)):
        return title, json.decode(tags), text
    return None


def first_unseen_turn(store: Store, session: int) -> int | None:
    """The lowest turn number that needs chunking. Forks that hold the changed turns are looked at again."""
    seen, next_turn = next(
        iter(store.rows("SELECT revision, next_turn FROM d_search_owners WHERE owner = ?", (session,))),
        (-1, None),
    )
    # A second read can add a diff to a turn that stays the same.
    changed = store.value(
        """SELECT min(number) FROM turns WHERE session = ?1 AND (
               revision > ?2 OR key IN (SELECT turn_key FROM edits WHERE session = ?1 AND revision > ?2))""",
        (session, seen),
    )
    if changed and store.value("SELECT 1 FROM d_search_owners WHERE copies = 2"):
        store.rows(
            """UPDATE d_search_owners SET next_turn = 1 WHERE copies = 2 AND owner != ?1 AND owner IN (
                   SELECT twin.session FROM turns AS turn JOIN turns AS twin ON twin.key = turn.key
                   WHERE turn.session = ?1 AND turn.number >= ?2 AND turn.revision > ?3)""",
            (session, changed, seen),
        )
    return min(filter(None, (changed, next_turn)), default=None)


def restart_before(store: Store, session: int, lane: Lane, turn: int) -> Restart:
    start = lane_start(session, lane)
    found = store.rows(
        """SELECT id, first_turn, skip FROM d_search_chunks
           WHERE id >= ? AND id < ? AND first_turn < ? ORDER BY id DESC LIMIT 1""",
        (start, start + LANE_SIZE, turn),
    )
    return Restart(*found[0]) if found else Restart(start, turn)


def page_end(store: Store, session: int, first: int, most_bytes: int, most_turns: int) -> int | None:
    """The first turn number after a page of work, or None if the page reaches the session's end."""
    total = 0
    sizes = store.rows(
        """SELECT number, octet_length(text) FROM turns
           WHERE session = ? AND number >= ? ORDER BY number LIMIT ?""",
        (session, first, most_turns + 1),
    )
    for count, (number, size) in enumerate(sizes):
        if total >= most_bytes or count == most_turns:
            return int(number)
        total += size
    return None


def credited_turns(store: Store, session: int, first: int, end: int | None, only: str) -> list[IndexedTurn]:
    """`only` is one of the conditions in `LANE_TURNS`."""
    found = store.rows(
        f"""SELECT {", ".join(IndexedTurn.__struct_fields__)} FROM turns AS turn
            WHERE session = ?1 AND number >= ?2 AND number < ?3 AND kind IS NOT 'recall' AND ({only})
              AND {IS_CREDITED} ORDER BY number""",
        (session, first, end or 1 << 62),
    )
    return [IndexedTurn(*row) for row in found]


_IS_EDIT = "kind IS 'edit' AND status IS NOT 'failed' AND paths IS NOT NULL"
_IS_COMMAND = "role = 'command' OR coalesce(kind, '') IN ('shell', 'other', 'edit')"
# Each such call repeats the whole list, which is indexed once with the session.
_WRITES_TODOS = "coalesce(tool, '') LIKE '%todo%' OR tool IS 'update_plan'"
LANE_TURNS = {
    Lane.PROSE: f"NOT ({_IS_COMMAND}) AND tool IS NOT 'error'",
    Lane.COMMANDS: f"({_IS_COMMAND}) AND NOT ({_IS_EDIT}) AND NOT ({_WRITES_TODOS})",
    Lane.FILES: _IS_EDIT,
    Lane.ERRORS: "tool IS 'error' AND kind IS NULL OR status IS 'failed' AND output_block IS NOT NULL",
    Lane.CODE: "key IN (SELECT turn_key FROM edits WHERE edits.session = ?1 AND hunks IS NOT NULL)",
}


def packed_diffs(store: Store, session: int, first: int, last: int) -> dict[int, list[bytes]]:
    """By turn number."""
    found = store.rows(
        """SELECT number, hunks FROM edits CROSS JOIN turns ON turns.key = turn_key AND turns.session = ?1
           WHERE edits.session = ?1 AND number >= ?2 AND number <= ?3 AND hunks IS NOT NULL
           ORDER BY edits.pk""",
        (session, first, last),
    )
    diffs: dict[int, list[bytes]] = {}
    for number, hunks in found:
        diffs.setdefault(number, []).append(hunks)
    return diffs


class ChunkWriter:
    """Writes chunks at once and their terms at its end: FTS5 starts a new segment after any other write."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._unindexed: dict[int, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            self.store.run_many(
                "INSERT INTO d_search_text (rowid, words, parts) VALUES (?, ?, ?)",
                (
                    (chunk, spaced(text), identifier_parts(text))
                    for chunk, text in sorted(self._unindexed.items())
                ),
            )

    def replace(self, first: int, chunks: Sequence[Chunk], end_turn: int | None = None) -> None:
        """Make a lane hold `chunks` from id `first` on. A chunk that is the same keeps its terms and vector.

        Old chunks from `end_turn` on are left for the next page to compare.
        """
        lane_end = (first // LANE_SIZE + 1) * LANE_SIZE
        old = {
            chunk: rest
            for chunk, *rest in self.store.rows(
                """SELECT id, skip, marks, text FROM d_search_chunks
                   WHERE id >= ?1 AND id < ?2 AND (id < ?3 OR ?4 IS NULL OR first_turn < ?4)""",
                (first, lane_end, first + len(chunks), end_turn),
            )
        }
        new = []
        for number, chunk in enumerate(chunks, first):
            marks = json.encode(chunk.marks).decode()
            if old.get(number) == [chunk.skip, marks, chunk.text]:
                del old[number]
            else:
                new.append((number, chunk.marks[0].turn, chunk.skip, len(chunk.text), marks, chunk.text))
        for number in old:
            self.store.rows("DELETE FROM d_search_chunks WHERE id = ?", (number,))
            self._unindexed.pop(number, None)
        if new:
            self.store.run_many("INSERT INTO d_search_chunks VALUES (?, ?, ?, ?, ?, ?)", new)
            self._unindexed.update((number, text) for number, *_, text in new)


def mark_seen(
    store: Store, owner: int, revision: int = 0, next_turn: int | None = None, *, has_summary: bool = False
) -> None:
    copies = store.value(
        f"SELECT max(1 + {IS_CREDITED}) FROM turns AS turn WHERE session = ? AND inherited", (owner,)
    )
    chunks, characters = store.rows(
        "SELECT count(*), total(size) FROM d_search_chunks WHERE id >= ? AND id < ?",
        (owner << OWNER_SHIFT, owner + 1 << OWNER_SHIFT),
    )[0]
    store.rows(
        "INSERT OR REPLACE INTO d_search_owners VALUES (?, ?, ?, ?, ?, ?, ?)",
        (owner, revision, next_turn, copies or 0, chunks, characters, has_summary),
    )


def queue_blocks(store: Store, session: int) -> None:
    """Note which of a session's output blocks need indexing."""
    wanted = set(
        store.rows(
            f"""SELECT output_block, sum(number) FROM turns AS turn
                WHERE session = ? AND output_block IS NOT NULL AND {IS_CREDITED} GROUP BY output_block""",
            (session,),
        )
    )
    known = set(store.rows("SELECT block, turns FROM d_search_blocks WHERE session = ?", (session,)))
    for block, _ in known - wanted:
        store.rows("DELETE FROM d_search_blocks WHERE block = ?", (block,))
    store.run_many(
        "INSERT INTO d_search_blocks (block, session, turns) VALUES (?, ?, ?)",
        ((block, session, turns) for block, turns in wanted - known),
    )


def waiting_blocks(store: Store) -> list[WaitingBlock]:
    query = "SELECT block, session, turns FROM d_search_blocks WHERE NOT is_indexed ORDER BY block"
    return [WaitingBlock(*row) for row in store.rows(query)]


def merge_some(store: Store, *, is_first: bool) -> bool:
    """One short step of merging the terms into one segment, where a look-up is quickest. False at the end."""
    before = store.value("SELECT total_changes()")
    pages = -_MERGED_PAGES if is_first else _MERGED_PAGES
    store.rows("INSERT INTO d_search_text (d_search_text, rank) VALUES ('merge', ?)", (pages,))
    return bool(store.value("SELECT total_changes()") - before > 1)


def unindexed_output_bytes(store: Store) -> int:
    query = """SELECT total(length(data)) FROM output_blocks
               WHERE pk NOT IN (SELECT block FROM d_search_blocks WHERE is_indexed)"""
    return int(store.value(query))


def credited_keys(store: Store, session: int, block: int, keys: Iterable[int]) -> dict[int, int]:
    """The turn number of each of a block's keys whose output belongs to this session."""
    return dict(
        store.rows(
            f"""SELECT turn.key, number FROM json_each(?) AS wanted CROSS JOIN turns AS turn
                WHERE turn.key = wanted.value AND session = ? AND output_block = ? AND {IS_CREDITED}""",
            (json.encode(list(keys)).decode(), session, block),
        )
    )


def save_block_words(store: Store, blocks: Sequence[tuple[WaitingBlock, str]]) -> None:
    """Blocks that were deleted or credited otherwise since they were read are passed over."""
    claim = """UPDATE d_search_blocks SET is_indexed = 1
               WHERE block = ? AND turns = ? AND NOT is_indexed RETURNING 1"""
    current = [(each.block, words) for each, words in blocks if store.rows(claim, (each.block, each.turns))]
    store.run_many("INSERT INTO d_search_output (rowid, words) VALUES (?, ?)", current)

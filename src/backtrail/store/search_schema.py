"""The search index's tables, and how a chunk's id says whose it is.

An id is (owner, lane, place in the lane), so a list of matching ids is enough to filter and count by session.
An owner is a session's `pk`, or `NOTES` plus a note's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from backtrail.base.text.terms import TOKENIZER
from backtrail.store.database import Store
from backtrail.store.derived import ensure_derived, has_derived

GROUP = "search"
# Raise this when the tables, the chunker or the terms change: the index and its vectors are then rebuilt.
VERSION = "1"

OWNER_SHIFT = 32
LANE_SHIFT = 28
LANE_SIZE = 1 << LANE_SHIFT
NOTES = 1 << 30


class Lane(IntEnum):
    """Texts of one sort, packed into chunks together. Those up to `ABOUT` get vectors."""

    PROSE = 0
    TITLE = 1
    ABOUT = 2
    PLACE = 3
    COMMANDS = 4
    FILES = 5
    ERRORS = 6
    CODE = 7


def lane_start(owner: int, lane: Lane) -> int:
    return owner << OWNER_SHIFT | lane << LANE_SHIFT


def lane_of(chunk: int) -> int:
    return chunk >> LANE_SHIFT & 15


def _drop_owner(owner: str) -> str:
    return f"""DELETE FROM d_search_chunks
               WHERE id >= ({owner}) << {OWNER_SHIFT} AND id < ({owner} + 1) << {OWNER_SHIFT};
               DELETE FROM d_search_owners WHERE owner = {owner};"""


_SCHEMA = f"""
-- `next_turn` is where chunking carries on, if it has not finished. `copies` is 1 for a fork, and 2 for one
-- that is credited with copied turns because no older session has them.
CREATE TABLE d_search_owners (
    owner INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    next_turn INTEGER,
    copies INTEGER NOT NULL,
    chunks INTEGER NOT NULL,
    characters INTEGER NOT NULL,
    has_summary INTEGER NOT NULL
);
CREATE INDEX d_search_forks ON d_search_owners (copies) WHERE copies;
CREATE INDEX d_search_summarised ON d_search_owners (has_summary) WHERE has_summary;
CREATE TABLE d_search_chunks (
    id INTEGER PRIMARY KEY,
    first_turn INTEGER NOT NULL,
    skip INTEGER NOT NULL,
    size INTEGER NOT NULL,
    marks TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE VIRTUAL TABLE d_search_text USING fts5(
    words, parts, content='', contentless_delete=1, tokenize='{TOKENIZER}'
);
CREATE VIRTUAL TABLE d_search_vocabulary USING fts5vocab(d_search_text, row);

-- `turns` is a checksum of the turns whose output the session is credited with.
CREATE TABLE d_search_blocks (
    block INTEGER PRIMARY KEY REFERENCES output_blocks ON DELETE CASCADE,
    session INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    is_indexed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX d_search_blocks_by_session ON d_search_blocks (session);
CREATE INDEX d_search_blocks_waiting ON d_search_blocks (block) WHERE NOT is_indexed;
CREATE VIRTUAL TABLE d_search_output USING fts5(
    words, content='', contentless_delete=1, detail=none, tokenize='{TOKENIZER}'
);

-- One row. `epoch` and `removed` tell a process whether the vectors that it holds are current.
CREATE TABLE d_search_model (
    name TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    removed INTEGER NOT NULL,
    probes BLOB NOT NULL
);
CREATE TABLE d_search_vectors (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    chunk INTEGER NOT NULL UNIQUE,
    scale REAL NOT NULL,
    vector BLOB NOT NULL
);

CREATE TRIGGER d_search_chunk_gone AFTER DELETE ON d_search_chunks BEGIN
    DELETE FROM d_search_text WHERE rowid = old.id;
    UPDATE d_search_model SET removed = removed + 1 WHERE old.id IN (SELECT chunk FROM d_search_vectors);
    DELETE FROM d_search_vectors WHERE chunk = old.id;
END;
CREATE TRIGGER d_search_block_gone AFTER DELETE ON d_search_blocks WHEN old.is_indexed BEGIN
    DELETE FROM d_search_output WHERE rowid = old.block;
END;
CREATE TRIGGER d_search_session_gone AFTER DELETE ON sessions BEGIN
    {_drop_owner("old.pk")}
    UPDATE d_search_owners SET next_turn = 1 WHERE copies;
    -- A summary that quoted this session went with it, which moved the revision of the session it was about.
    DELETE FROM d_search_chunks WHERE id IN (
        SELECT chunk.id FROM d_search_owners AS seen CROSS JOIN sessions ON pk = owner
        CROSS JOIN d_search_chunks AS chunk
           ON chunk.id >= (owner << {OWNER_SHIFT}) + {Lane.ABOUT << LANE_SHIFT}
          AND chunk.id < (owner << {OWNER_SHIFT}) + {Lane.ABOUT + 1 << LANE_SHIFT}
        WHERE has_summary AND seen.revision != sessions.revision);
END;
CREATE TRIGGER d_search_note_gone AFTER DELETE ON notes BEGIN
    {_drop_owner(f"{NOTES} + old.pk")}
END;

-- One segment for each transaction, and fewer merges of them.
INSERT INTO d_search_text (d_search_text, rank) VALUES ('hashsize', 16777216), ('automerge', 12);
INSERT INTO d_search_output (d_search_output, rank) VALUES ('hashsize', 16777216), ('automerge', 12);
"""


def has_index(store: Store) -> bool:
    return has_derived(store, GROUP, VERSION)


def is_damaged(store: Store) -> bool:
    """Whether the full-text tables hold other rows than the tables that they index."""
    return bool(
        store.value(
            """SELECT (SELECT count(*) FROM d_search_chunks) != (SELECT count(*) FROM d_search_text)
                   OR (SELECT count(*) FROM d_search_blocks WHERE is_indexed)
                      != (SELECT count(*) FROM d_search_output)"""
        )
    )


@contextmanager
def writing(store: Store) -> Iterator[None]:
    """A transaction in which the tables exist, though another process may have dropped them just before."""
    with store.transaction():
        ensure_derived(store, GROUP, VERSION, _SCHEMA)
        yield


@contextmanager
def reading(store: Store) -> Iterator[bool]:
    """One unchanging view of the store, which waits for no writer. Yields whether it has an index."""
    store.rows("SAVEPOINT reading")
    try:
        yield has_index(store)
    finally:
        store.rows("RELEASE reading")

"""Reading the search index. Call these inside `reading`.

Long lists come as one JSON value, which is several times quicker than a row for each item.
"""

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from msgspec import Struct, json

from backtrail.base.text.chunks import Mark, split
from backtrail.store.database import Store
from backtrail.store.search_schema import NOTES, OWNER_SHIFT

_MARKS = json.Decoder(list[Mark])


class StoredChunk(NamedTuple):
    text: str
    encoded_marks: str

    @property
    def marks(self) -> list[Mark]:
        return _MARKS.decode(self.encoded_marks)

    def without(self, turns: Container[int]) -> "StoredChunk":
        text, marks = "", []
        for mark, part in split(self.text, self.marks):
            if mark.turn not in turns:
                marks.append(mark._replace(offset=len(text)))
                text += part + "\n"
        return StoredChunk(text[:-1], json.encode(marks).decode())


class NoteRow(Struct):
    """`pk` is the note's number as an owner of chunks."""

    pk: int
    path: str
    title: str
    tags: list[str]
    project_path: str | None
    updated_at: float


def as_array(values: Iterable[Any]) -> str:
    return json.encode(list(values)).decode()


def quoted(text: str) -> str:
    """One FTS5 phrase, whatever the text holds."""
    return '"' + text.replace('"', '""') + '"'


def matching_chunks(store: Store, expression: str) -> list[int]:
    query = "SELECT json_group_array(rowid) FROM d_search_text WHERE d_search_text MATCH ?"
    return json.decode(store.value(query, (expression,)), type=list[int])


def matching_blocks(store: Store, expression: str) -> list[int]:
    """This index keeps no positions, so each phrase in `expression` must be a single word."""
    query = "SELECT json_group_array(rowid) FROM d_search_output WHERE d_search_output MATCH ?"
    return json.decode(store.value(query, (expression,)), type=list[int])


def block_sessions(store: Store) -> dict[int, int]:
    found = store.value("SELECT json_group_object(block, session) FROM d_search_blocks")
    return json.decode(found, type=dict[int, int])


def chunk_counts(store: Store, terms: Iterable[str]) -> dict[str, int]:
    """How many chunks hold each of these stems, for those that some chunk holds."""
    return dict(
        store.rows(
            """SELECT term, doc FROM json_each(?) AS wanted CROSS JOIN d_search_vocabulary
               WHERE term = wanted.value""",
            (as_array(terms),),
        )
    )


def load_chunks(store: Store, chunks: Iterable[int]) -> dict[int, StoredChunk]:
    query = "SELECT id, text, marks FROM d_search_chunks WHERE id IN (SELECT value FROM json_each(?))"
    return {chunk: StoredChunk(text, marks) for chunk, text, marks in store.rows(query, (as_array(chunks),))}


def owner_sizes(store: Store) -> dict[int, tuple[int, int]]:
    """Each owner's number of chunks and of characters."""
    found = store.value(
        "SELECT json_group_object(owner, json_array(chunks, characters)) FROM d_search_owners"
    )
    return json.decode(found, type=dict[int, tuple[int, int]])


def load_notes(store: Store) -> list[NoteRow]:
    found = store.rows("SELECT pk, path, title, tags, project_path, created_at FROM notes")
    return [
        NoteRow(NOTES + pk, path, title, json.decode(tags), project, at)
        for pk, path, title, tags, project, at in found
    ]


def sessions_fingerprint(store: Store) -> tuple[Any, ...]:
    """Changes whenever a session's row, name or pin does."""
    return store.rows(
        """SELECT count(*), max(pk), total(revision), total(updated_at), (SELECT total(pinned_at) FROM pins),
                  (SELECT value FROM meta WHERE name = 'scrubber') FROM sessions"""
    )[0]


def subagent_parents(store: Store) -> dict[int, int]:
    return dict(
        store.rows(
            """SELECT child.pk, parent.pk FROM sessions AS child
               JOIN sessions AS parent ON parent.id = child.parent_id AND parent.source = child.source
               WHERE child.parent_id IS NOT NULL AND child.kind = 'subagent'"""
        )
    )


def turns_outside(store: Store, owners: Iterable[int], since: float, until: float) -> dict[int, set[int]]:
    """The numbers of the turns before `since` or from `until` on, for the owners that have any."""
    found = store.rows(
        """SELECT session, json_group_array(number) FROM sessions JOIN turns ON session = sessions.pk
           WHERE sessions.pk IN (SELECT value FROM json_each(?1)) AND (created_at < ?2 OR updated_at >= ?3)
             AND (at < ?2 OR at >= ?3) GROUP BY session""",
        (as_array(owners), since, until),
    )
    return {session: json.decode(numbers, type=set[int]) for session, numbers in found}


def last_turn_number(store: Store, session: int) -> int:
    return int(store.value("SELECT max(number) FROM turns WHERE session = ?", (session,)) or 0)


def chunk_turns(store: Store, owner: int) -> dict[int, set[int]]:
    found = store.rows(
        "SELECT id, marks FROM d_search_chunks WHERE id >= ? AND id < ?",
        (owner << OWNER_SHIFT, owner + 1 << OWNER_SHIFT),
    )
    return {chunk: {mark.turn for mark in _MARKS.decode(marks)} for chunk, marks in found}


def turn_before(store: Store, session: int, at: float | None) -> int | None:
    """The number of the last turn up to a moment, a call to a subagent if there is one."""
    number: int | None = store.value(
        """SELECT number FROM turns WHERE session = ? AND at <= ?
           ORDER BY kind IS 'subagent' DESC, at DESC LIMIT 1""",
        (session, at),
    )
    return number

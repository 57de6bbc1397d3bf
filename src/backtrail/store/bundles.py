"""A session as it travels between machines: a small header, and its turns in parts named by their content.

A session that grows changes only its last part, so only that travels again.
"""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field, json, msgpack

from backtrail.model import Role, ToolKind, ToolStatus
from backtrail.sources.readers.values import digest
from backtrail.store import outputs
from backtrail.store.database import Store
from backtrail.store.records import FileChange, SessionFacts

# Raise it when an older backtrail would misread a bundle. A new field with a default needs no new format.
FORMAT = 1

_PART_BYTES = 16_000
_TURNS_AT_ONCE = 500

Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Count = Annotated[int, Meta(ge=0, le=10**12)]
Stamp = Annotated[int, Meta(ge=0, le=2**62)]
Time = Annotated[float, Meta(ge=0, le=2e11)]
# These reach commands, so none may pass for an option or hold a control character.
Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_][A-Za-z0-9_.@+-]{0,199}\Z")]
SessionId = Annotated[str, Meta(pattern=r"\A(?!-)[^\x00-\x1f\x7f-\x9f]{1,500}\Z")]
Key = tuple[Name, SessionId]


class BundledEdit(Struct, array_like=True):
    key: Integer
    path: str
    moved_from: str | None
    change: FileChange
    added: Count
    removed: Count
    hunks: str | None


class BundledTurn(Struct, array_like=True):
    """A turn with all that hangs from it. The tuples hold the columns of their tables, the key first."""

    number: Annotated[int, Meta(ge=1, le=10**12)]
    position: Count
    key: Integer
    role: Role
    text: str
    at: Time | None
    inherited: bool
    superseded: bool
    refused: bool
    tool: str | None
    kind: ToolKind | None
    status: ToolStatus | None
    paths: list[str]
    output: str | None
    edits: list[BundledEdit]
    commits: list[tuple[Integer, str, str, str | None]]
    pull_requests: list[tuple[Integer, str]]
    requests: list[tuple[Integer, Time | None, str, Count, Count, Count, Count, Count]]


class Content(Struct, kw_only=True):
    """One state of a session. `origin` is the id of the machine that read it, and `machine` its name."""

    stamp: Stamp
    origin: Name
    machine: Name
    facts: SessionFacts
    source_path: str | None
    present: bool
    has_work: bool
    repository: str | None
    worktree: str | None
    git_address: str | None
    # These three let a teammate list the session without its parts.
    opening: str | None
    subject: str | None
    message_count: Count
    last_number: Count
    parts: list[Integer]

    @property
    def age(self) -> tuple[float, int]:
        """Of two states the greater prevails. The agent's own times come first, as clocks disagree."""
        return self.facts.updated_at or 0, self.stamp


class Mark(Struct, array_like=True):
    """`value` holds the mark's columns, or is None once it has been lifted."""

    at: Stamp
    value: list[Any] | None


class Header(Struct):
    """`content` is None for a session of which only a `forget` is known."""

    key: Key
    content: Content | None
    marks: dict[str, Mark] = field(default_factory=dict)

    @property
    def is_forgotten(self) -> bool:
        return "forget" in self.marks and self.marks["forget"].value is not None

    @property
    def version(self) -> int:
        times = {kind: mark.at for kind, mark in self.marks.items()}
        return version_of(self.key, self.content.stamp if self.content else 0, times)


class Packed(Struct):
    """A stored session's parts by their names: compressed, and the keys of the turns in each."""

    data: dict[int, bytes] = field(default_factory=dict)
    keys: dict[int, list[int]] = field(default_factory=dict)
    last_number: int = 0


def version_of(key: Key, stamp: int, mark_times: dict[str, int]) -> int:
    """Equal on two machines when they have nothing to tell each other about this session."""
    return digest(f"{key[0]}:{key[1]} {stamp} {sorted(mark_times.items())}")


def part_name(raw: bytes) -> int:
    return int.from_bytes(blake2b(raw, digest_size=8).digest(), signed=True)


def pack_session(store: Store, session: int) -> Packed:
    import zstandard

    packed, compressor = Packed(), zstandard.ZstdCompressor(level=1)
    encoded: dict[int, msgspec.Raw] = {}

    def close_part() -> None:
        raw = msgpack.encode(list(encoded.values()))
        name = part_name(raw)
        packed.data[name], packed.keys[name] = compressor.compress(raw), list(encoded)
        encoded.clear()

    size = 0
    for turn in _turns(store, session):
        encoded[turn.key] = raw_turn = msgspec.Raw(msgpack.encode(turn))
        packed.last_number, size = turn.number, size + len(raw_turn)
        if size >= _PART_BYTES:
            close_part()
            size = 0
    if encoded:
        close_part()
    return packed


def load_facts(store: Store, session: int) -> SessionFacts:
    names = SessionFacts.__struct_fields__
    row = store.rows(f"SELECT {', '.join(names)} FROM sessions WHERE pk = ?", (session,))[0]
    values = dict(zip(names, row, strict=True))
    values |= {name: json.decode(values[name]) for name in ("metadata", "todos")}
    return msgspec.convert(values, SessionFacts, strict=False)


def _turns(store: Store, session: int) -> Iterator[BundledTurn]:
    edits = _by_turn(store, session, "edits", "path, moved_from, change, added, removed, hunks")
    commits = _by_turn(store, session, "commits", "hash, subject, branch")
    pull_requests = _by_turn(store, session, "pull_requests", "url")
    requests = _by_turn(
        store, session, "requests", "at, model, input, output, cache_read, cache_write, long_cache_write"
    )
    query = f"""SELECT number, position, key, role, text, at, inherited, superseded, refused, tool, kind,
                       status, paths, output_block
                FROM turns WHERE session = ? AND number > ? ORDER BY number LIMIT {_TURNS_AT_ONCE}"""
    last = 0
    while found := store.rows(query, (session, last)):
        blocks = {block: outputs.load_block(store, block) for block in {row[-1] for row in found} - {None}}
        last = found[-1][0]
        for number, position, key, role, text, at, inherited, superseded, refused, *call, block in found:
            tool, kind, status, paths = call
            yield BundledTurn(
                *(number, position, key, role, text, at, bool(inherited), bool(superseded), bool(refused)),
                *(tool, kind, status, json.decode(paths) if paths else []),
                output=blocks.get(block, {}).get(key),
                edits=[_edit(*columns) for columns in edits.get(key, ())],
                commits=commits.get(key, []),
                pull_requests=pull_requests.get(key, []),
                # A request made before any turn goes with the first.
                requests=[*requests.pop(None, ()), *requests.get(key, ())],
            )


def _edit(
    key: int,
    path: str,
    moved_from: str | None,
    change: FileChange,
    added: int,
    removed: int,
    hunks: bytes | None,
) -> BundledEdit:
    return BundledEdit(
        key, path, moved_from, change, added, removed, outputs.unpack_text(hunks) if hunks else None
    )


def _by_turn(store: Store, session: int, table: str, columns: str) -> dict[int | None, list[Any]]:
    grouped: dict[int | None, list[Any]] = {}
    query = f"SELECT turn_key, key, {columns} FROM {table} WHERE session = ? ORDER BY pk"
    for row in store.rows(query, (session,)):
        grouped.setdefault(row[0], []).append(row[1:])
    return grouped

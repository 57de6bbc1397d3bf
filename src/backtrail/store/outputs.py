"""Tool output, kept in compressed blocks, and the compression of diffs."""

from msgspec import msgpack

from backtrail.store.database import Store
from backtrail.store.records import OutputBlock

_LEVEL = 1


def pack(outputs: dict[int, str]) -> OutputBlock:
    import zstandard

    return OutputBlock(list(outputs), zstandard.compress(msgpack.encode(outputs), _LEVEL))


def unpack(data: bytes) -> dict[int, str]:
    """Output by turn key."""
    import zstandard

    return msgpack.decode(zstandard.decompress(data), type=dict[int, str])


def pack_text(text: str) -> bytes:
    import zstandard

    return zstandard.compress(text.encode(), _LEVEL)


def unpack_text(data: bytes) -> str:
    import zstandard

    return zstandard.decompress(data).decode()


def load_block(store: Store, block: int) -> dict[int, str]:
    data = store.value("SELECT data FROM output_blocks WHERE pk = ?", (block,))
    return unpack(data) if data else {}


def save_block(store: Store, session: int, block: OutputBlock, *, may_exist: bool) -> None:
    """A block that a second read produced again keeps its row, so nothing derived from it goes stale."""
    find = "SELECT pk FROM output_blocks WHERE session = ? AND length(data) = ? AND data = ?"
    number = store.value(find, (session, len(block.data), block.data)) if may_exist else None
    if number is None:
        insert = "INSERT INTO output_blocks (session, data) VALUES (?, ?) RETURNING pk"
        number = store.value(insert, (session, block.data))
    store.run_many(
        "UPDATE turns SET output_block = ?1 WHERE key = ?2 AND session = ?3 AND output_block IS NOT ?1",
        ((number, key, session) for key in block.keys),
    )


def drop_unused_blocks(store: Store, session: int) -> None:
    store.rows(
        """DELETE FROM output_blocks WHERE session = ?1 AND pk NOT IN
           (SELECT output_block FROM turns WHERE session = ?1 AND output_block IS NOT NULL)""",
        (session,),
    )

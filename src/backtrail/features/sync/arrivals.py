"""Checking what arrives from another machine. It is input, like a transcript."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import zstandard
from msgspec import msgpack

from backtrail.core.remotes.listing import RemoteError
from backtrail.store.bundles import BundledTurn, Content, Count, Integer, Key, SessionId, Time, part_name

MAX_PART_BYTES = 48 << 20
MAX_SESSION_BYTES = 512 << 20

_TURNS = msgpack.Decoder(list[BundledTurn])


class Malformed(RemoteError):
    """One session cannot be used. The others still can."""


@contextmanager
def checking(key: Key) -> Iterator[None]:
    try:
        yield
    except (msgspec.MsgspecError, zstandard.ZstdError, ValueError, OverflowError, RecursionError) as error:
        raise Malformed(
            f"{key[0]}:{key[1]} was left out, as its bundle is malformed ({error}). "
            "Upgrade backtrail on both sides, or forget that session there."
        ) from None


def check_content(content: Content) -> None:
    facts = content.facts
    msgspec.convert((facts.created_at, facts.updated_at), tuple[Time | None, Time | None])
    msgspec.convert((facts.pending_key, facts.plan_position), tuple[Integer | None, Count])
    msgspec.convert(
        [facts.host, facts.parent_id, facts.forked_from, facts.continued_from], list[SessionId | None]
    )
    # These are given to `cd` and `git -C`.
    for folder in (facts.cwd, content.repository, content.worktree):
        if folder and folder.startswith("-"):
            raise ValueError("a folder's name begins with a dash")


def unpack_part(name: int, data: bytes) -> list[BundledTurn]:
    if not 0 <= zstandard.frame_content_size(data) <= MAX_PART_BYTES:
        raise ValueError(f"a part is over the limit of {MAX_PART_BYTES >> 20} MB")
    raw = zstandard.decompress(data)
    if part_name(raw) != name:
        raise ValueError("a part is not what its name says")
    return _TURNS.decode(raw)

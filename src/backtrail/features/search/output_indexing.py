"""Indexing tool output. When there is much of it, a second process does so while the first indexes prose."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from backtrail.base import subprocesses
from backtrail.base.log import ignoring
from backtrail.base.text.terms import distinct_words
from backtrail.errors import StoreError
from backtrail.store import outputs
from backtrail.store import search_writes as writes
from backtrail.store.database import Store
from backtrail.store.search_schema import reading, writing
from backtrail.store.search_writes import WaitingBlock

if TYPE_CHECKING:
    import subprocess

_BATCH_CHARACTERS = 2 << 20
_START = "from backtrail.features.search.output_indexing import serve; serve()"


def waiting_blocks(store: Store) -> list[WaitingBlock]:
    with reading(store) as has_index:
        return writes.waiting_blocks(store) if has_index else []


def index_output(store: Store, has_time: Callable[[], bool]) -> Iterator[int]:
    """Yield how many blocks are left after each transaction."""
    waiting = waiting_blocks(store)
    batch: list[tuple[WaitingBlock, str]] = []
    size = 0
    for done, each in enumerate(waiting, 1):
        by_key = outputs.load_block(store, each.block)
        credited = writes.credited_keys(store, each.session, each.block, by_key)
        words = distinct_words("\n".join(by_key[key] for key in credited))
        batch.append((each, words))
        size += len(words)
        is_last = done == len(waiting) or not has_time()
        if is_last or size >= _BATCH_CHARACTERS:
            with writing(store):
                writes.save_block_words(store, batch)
            yield len(waiting) - done
            batch, size = [], 0
        if is_last:
            return


@contextmanager
def second_process(store: Store) -> Iterator["subprocess.Popen[bytes]"]:
    """Whatever it leaves undone, for any reason, is still waiting afterwards."""
    import subprocess

    with subprocess.Popen(
        subprocesses.python("-c", _START, str(store.path), str(os.getpid())),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        env=subprocesses.environment_with_our_imports(),
        start_new_session=True,  # Ctrl-C is for the parent to handle
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def serve() -> None:
    path, parent = sys.argv[1:]
    # The parent meets the same fault when it takes over, and reports it.
    with ignoring(StoreError):
        for _ in index_output(Store(Path(path)), lambda: os.getppid() == int(parent)):
            pass

"""Deleting sessions for good: what `forget` and `prune` share."""

from collections.abc import Iterator
from contextlib import contextmanager

from backtrail.base.locks import exclusive
from backtrail.core.workspace import Workspace
from backtrail.errors import StoreError
from backtrail.store import removal


@contextmanager
def no_refresh(workspace: Workspace) -> Iterator[None]:
    """Wait for a running refresh, and hold the next one off."""
    with exclusive(workspace.paths.store_lock("refresh"), None):
        yield


def purge_store(workspace: Workspace) -> bool:
    """Return whether the deleted text has left the store's files, and warn if not."""
    try:
        if removal.purge(workspace.store):
            return True
        workspace.warn(
            "Another program is reading the store, so the deleted text is still in its files. "
            "It goes with the first command after that program has finished."
        )
    except StoreError as error:
        workspace.warn(
            f"The sessions are deleted, but traces may remain in the file: {error} "
            "Each later command tries again."
        )
    return False

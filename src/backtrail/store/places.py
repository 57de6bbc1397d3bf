"""The folders on this machine in which sessions ran."""

from typing import NamedTuple

from backtrail.store.database import Store


class LocalPlace(NamedTuple):
    """`remote` is the repository's address as the agent recorded it."""

    cwd: str
    repository: str | None
    remote: str | None


def local_places(store: Store) -> list[LocalPlace]:
    found = store.rows(
        """SELECT DISTINCT cwd, repository, metadata ->> 'git_remote' FROM sessions
           WHERE host IS NULL AND cwd IS NOT NULL"""
    )
    return [LocalPlace(*row) for row in found]

"""The base for an agent that keeps its sessions in SQLite."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from backtrail.errors import SourceError
from backtrail.model import Check
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.format_checks import ExpectedFields, check_records, moved, unreadable
from backtrail.sources.readers.sqlite import (
    database_exists,
    missing_column,
    query_database,
    query_when_changed,
)
from backtrail.sources.readers.values import digest

if TYPE_CHECKING:
    import apsw

Json = dict[str, Any]

_NEWEST_SESSIONS = 5
_BYTES_A_MESSAGE = 4096


class Listed(NamedTuple):
    """`changes` is anything that differs once the session does."""

    id: str
    modified: float | None
    messages: int
    changes: object


class DatabaseSource(Source):
    """Each `Ref` has the agent's own id as its `hint`."""

    # The tables and columns without which nothing can be read.
    needed: ClassVar[Mapping[str, Sequence[str]]]
    expected_fields: ClassVar[Sequence[ExpectedFields]]

    @abstractmethod
    def databases(self, warn: Warn) -> Iterable[Path]:
        """Whether or not they exist."""

    @classmethod
    @abstractmethod
    def list_sessions(cls, connection: "apsw.Connection") -> Iterable[Listed]: ...

    @abstractmethod
    def records(self, connection: "apsw.Connection", native_id: str, reading: Reading) -> list[Json]:
        """One session's rows, decoded: the session's own first. None at all if it was just deleted."""

    @abstractmethod
    def events(self, ref: Ref, records: list[Json]) -> Iterable[Event]: ...

    def public_id(self, native_id: str) -> str:
        return native_id

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for path in self.databases(warn):
            try:
                listed = query_when_changed(path, self._listing) if database_exists(path) else []
            except SourceError as error:
                warn(str(error))
                continue
            if isinstance(listed, str):
                warn(f"{path} {listed}. Run `backtrail doctor --source {self.name}`.")
                continue
            for each in listed:
                yield Ref(
                    id=self.public_id(each.id),
                    path=str(path),
                    fingerprint=str(digest(repr(each))),
                    modified=each.modified or 0,
                    size=each.messages * _BYTES_A_MESSAGE,
                    hint=each.id,
                )

    def read(self, ref: Ref, reading: Reading) -> Iterable[Event]:
        def select(connection: "apsw.Connection") -> list[Json]:
            reading.skipped = Counter()
            return self.records(connection, ref.hint, reading)

        if not (records := query_database(ref.path, select)):
            raise SourceError(f"the session {ref.id} was deleted while it was being read.")
        return self.events(ref, records)

    def checks(self) -> Iterator[Check]:
        name = f"{self.name}: format"
        for path in self.databases(lambda _: None):
            try:
                if database_exists(path):
                    yield from query_database(path, partial(self._check, name, path))
            except SourceError as error:
                yield unreadable(name, error)

    @classmethod
    def _listing(cls, connection: "apsw.Connection") -> list[Listed] | str:
        """The sessions, or what the database lacks."""
        if not connection.execute("SELECT 1 FROM sqlite_schema LIMIT 1").fetchall():
            return []
        return missing_column(connection, cls.needed) or list(cls.list_sessions(connection))

    def _check(self, name: str, path: Path, connection: "apsw.Connection") -> list[Check]:
        if isinstance(listed := self._listing(connection), str):
            return [moved(name, self.label, f"{path} {listed}.")]
        newest = sorted(listed, key=lambda each: -(each.modified or 0))[:_NEWEST_SESSIONS]
        sessions = {f"{path} ({each.id})": self.records(connection, each.id, Reading()) for each in newest}
        return check_records(name, self.label, sessions, self.expected_fields) if sessions else []

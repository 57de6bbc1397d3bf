"""The base for an agent that appends each session to a JSON Lines file."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from backtrail.model import Check
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.files import entries, file_ref
from backtrail.sources.readers.format_checks import ExpectedFields, check_files
from backtrail.sources.readers.jsonl import Translator


class JsonlSource(Source):
    """Give it `folders` and a `translator`. Every `.jsonl` file in those folders or below is a session."""

    # What `doctor` looks for in the newest files, to notice a change of format.
    expected_fields: ClassVar[Sequence[ExpectedFields]] = ()

    @abstractmethod
    def translator(self, ref: Ref, reading: Reading) -> Translator[Any, Any]: ...

    def session_id(self, path: str) -> str | None:
        """None for a file that is not a session."""
        return Path(path).stem

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for folder in self.folders():
            for path in _json_lines_below(str(folder), warn, set()):
                if (found := self.session_id(path)) and (ref := file_ref(found, path, warn)):
                    yield ref

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        return self.translator(ref, reading).events(ref.path)

    def checks(self) -> Iterable[Check]:
        return check_files(self.name, self.label, self.scan(lambda _: None), self.expected_fields)


def _json_lines_below(folder: str, warn: Warn, visited: set[str]) -> Iterator[str]:
    for entry in entries(folder, warn):
        if entry.name.endswith(".jsonl"):
            yield entry.path
        elif entry.is_dir():
            if entry.is_symlink():
                if (target := os.path.realpath(entry)) in visited:
                    continue
                visited.add(target)
            yield from _json_lines_below(entry.path, warn, visited)

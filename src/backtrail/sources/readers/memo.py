"""What a scan can learn only by reading a file, kept so that an unchanged file costs one `stat`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import json

from backtrail.base.log import ignoring, log_ignored
from backtrail.base.paths import write_private
from backtrail.errors import StoreError
from backtrail.sources.readers.files import fingerprint
from backtrail.sources.readers.values import digest

T = TypeVar("T")


class Memo(Generic[T]):
    """`known` is from the last scan of `place`, and `save` replaces it with `current`. Put no text in it."""

    def __init__(self, cache: Path | None, source: str, place: str | Path, kind: Any) -> None:
        self._file = cache / f"{source}-{digest(str(place)) % 2**64:x}.json" if cache else None
        self.current: dict[str, T] = {}
        self.known: dict[str, T] = {}
        try:
            if self._file:
                self.known = json.decode(self._file.read_bytes(), type=dict[str, kind])
        except (OSError, ValueError, msgspec.MsgspecError):
            log_ignored()

    def of(self, path: str, work_out: Callable[[str], T]) -> T:
        key = str(digest(f"{path} {fingerprint(path)}"))
        self.current[key] = self.known[key] if key in self.known else work_out(path)
        return self.current[key]

    def save(self) -> None:
        if self._file and self.current != self.known and self._file.parents[1].is_dir():
            with ignoring(StoreError):
                write_private(self._file, json.encode(self.current))

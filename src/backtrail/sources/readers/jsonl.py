"""Reading JSON Lines in bounded memory, from where the last read stopped."""

import codecs
import io
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.sources.base import Reading
from backtrail.sources.events import Continued, Event
from backtrail.sources.readers.files import signature
from backtrail.sources.readers.records import BROKEN, BadRecord, decode

R = TypeVar("R")
S = TypeVar("S", bound=Struct)

MAX_LINE_BYTES = 64 << 20
TOO_LONG = "over 64 MB"
# One read takes about this much of a file, which bounds a worker's memory and a transaction's length.
PART_BYTES = 16 << 20

_BLOCK_BYTES = 1 << 20
_OBJECTS = msgspec.json.Decoder(dict[str, Any])
_OBJECT_START = regex(rb'(?<![:\[,\s])\{ ?"|\{ ?"(?:parentUuid|timestamp|type": ?"(?:user|assistant))"')
_SALVAGE_TRIES = 8


class Place(Struct, array_like=True):
    """How far a file was read, with a checksum of the bytes up to there."""

    offset: int = 0
    checksum: int = 0
    file: str = ""


class Translator(ABC, Generic[R, S]):
    """Turns an append-only file into events, one record at a time. All that it remembers is in `state`."""

    decoder: msgspec.json.Decoder[R]
    state_type: type[S]
    state: S

    def __init__(self, reading: Reading) -> None:
        self.reading = reading

    @abstractmethod
    def translate(self, record: R) -> Iterable[Event]: ...

    def events(self, path: str | Path) -> Iterator[Event]:
        reading = self.reading
        with _opened(path) as (stream, file):
            place = msgspec.convert(reading.mark[0], Place) if reading.mark else Place()
            if reading.mark and _skip_known_part(stream, place, file):
                self.state = msgspec.convert(reading.mark[1], self.state_type)
                yield Continued()
                yield from self._read_part(stream, place, file)
                return
        self.state = self.state_type()
        with _opened(path) as (stream, file):
            yield from self._read_part(stream, Place(), file)

    def _read_part(self, stream: IO[bytes], place: Place, file: str) -> Iterator[Event]:
        reading = self.reading
        # A compressed stream cannot seek, so each part costs all that came before: take larger ones.
        stop_at = place.offset + (PART_BYTES if stream.seekable() else max(PART_BYTES, place.offset))
        for record in _records(stream, place, self.decoder, reading):
            try:
                yield from self.translate(record)
            except (BadRecord, ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
                reading.skip(BROKEN)
            if place.offset >= stop_at:
                reading.more = True
                break
        place.file = file
        reading.mark = msgspec.to_builtins([place, self.state])


def read_objects(path: str | Path, reading: Reading) -> Iterator[dict[str, Any]]:
    """Every object of a file, for formats that must be replayed from the start."""
    with _opened(path) as (stream, _):
        yield from _records(stream, Place(), _OBJECTS, reading)


def _records(
    stream: IO[bytes], place: Place, decoder: msgspec.json.Decoder[R], reading: Reading
) -> Iterator[R]:
    """Yield records, moving `place` past each. A half-written last line is left for the next read."""
    while line := stream.readline(MAX_LINE_BYTES + 1):
        complete = line.endswith(b"\n")
        if len(line) > MAX_LINE_BYTES and not complete:
            length, checksum = len(line), zlib.crc32(line, place.checksum)
            while not line.endswith(b"\n"):
                if not (line := stream.readline(_BLOCK_BYTES)):
                    return
                length, checksum = length + len(line), zlib.crc32(line, checksum)
            place.offset, place.checksum = place.offset + length, checksum
            reading.skip(TOO_LONG)
            continue
        record = None
        try:
            record = decode(line, decoder)
        except BadRecord as problem:
            if not complete:
                return
            if line.strip(b" \t\r\n\0\x1a" + codecs.BOM_UTF8):
                reading.skip(str(problem))
                record = _salvage(line, decoder)
        place.offset += len(line)
        place.checksum = zlib.crc32(line, place.checksum)
        if record is not None:
            yield record


def _salvage(line: bytes, decoder: msgspec.json.Decoder[R]) -> R | None:
    """After a crash, the next record lands on the same line as the half-written one."""
    for _, start in zip(range(_SALVAGE_TRIES), _OBJECT_START.finditer(line, 1), strict=False):
        try:
            return decode(line[start.start() :], decoder)
        except BadRecord:
            continue
    return None


def _skip_known_part(stream: IO[bytes], place: Place, file: str) -> bool:
    """Move to `place`, if the bytes before it are still the ones that were read."""
    if file == place.file and stream.seekable():
        stream.seek(place.offset)
        return True
    checksum, left = 0, place.offset
    while left and (block := stream.read(min(left, _BLOCK_BYTES))):
        checksum, left = zlib.crc32(block, checksum), left - len(block)
    return not left and checksum == place.checksum


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[IO[bytes], str]]:
    """The file's UTF-8 bytes, and its signature."""
    with open(path, "rb", buffering=_BLOCK_BYTES) as file:
        identity = signature(os.fstat(file.fileno()))
        if str(path).endswith(".zst"):
            yield io.BufferedReader(_Blocks(_decompressed(file)), _BLOCK_BYTES), identity
        else:
            yield file, identity


def _decompressed(file: IO[bytes]) -> Iterator[bytes]:
    import zstandard

    reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True, closefd=False)
    try:
        if not (block := reader.read(_BLOCK_BYTES)):
            raise zstandard.ZstdError("it is empty or cut short")
        while block:
            yield block
            block = reader.read(_BLOCK_BYTES)
    except zstandard.ZstdError as error:
        raise SourceError(f"cannot decompress it ({error}). Restore the file or move it away.") from error


class _Blocks(io.RawIOBase):
    """A stream over a sequence of blocks."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

"""Streaming the conversations out of an export: a ZIP file, its folder, or its `conversations.json`."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from backtrail.base.regexes import regex
from backtrail.errors import InputError

MAX_EXPORT_BYTES = 8 << 30
MAX_CONVERSATION_CHARACTERS = 32 << 20
# Chats shrink to about a tenth. A large member that shrank far more is no export.
_MOST_COMPRESSION = 200
_SMALL_BYTES = 64 << 20
_BLOCK_CHARACTERS = 1 << 20
_NAME = regex(r"conversations(?:-\d+)?\.json")
_GAP = regex(r"[\s,]*")
_WHAT_TO_GIVE = "Give the ZIP file that ChatGPT or Claude.ai sent, its folder, or its conversations.json."

Progress = Callable[[int, int], None]


def not_an_export(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is not a chat export: {reason}. {_WHAT_TO_GIVE}")


def conversations(path: Path, progress: Progress) -> Iterator[Any]:
    """`progress` hears how many bytes of how many are read."""
    try:
        if path.is_dir():
            files = sorted(
                each for each in (*path.glob("*.json"), *path.glob("*/*.json")) if _is_wanted(each.name)
            )
            yield from _members(path, [(each.open("rb"), each.stat().st_size) for each in files], progress)
        elif not path.is_file():
            raise not_an_export(path, "there is no such file or folder")
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from _members(path, _zipped(path, archive), progress)
        elif path.suffix.lower() == ".zip":
            raise zipfile.BadZipFile("it has no table of contents")
        else:
            yield from _members(path, [(path.open("rb"), path.stat().st_size)], progress)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(
            f"{path} is a damaged or unfinished ZIP file ({error}). Download it again."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None


def _is_wanted(name: str) -> bool:
    return bool(_NAME.fullmatch(PurePosixPath(name.replace("\\", "/")).name))


def _zipped(path: Path, archive: zipfile.ZipFile) -> list[tuple[IO[bytes], int]]:
    members = sorted(
        (each for each in archive.infolist() if _is_wanted(each.filename)), key=lambda each: each.filename
    )
    for member in members:
        if member.flag_bits & 1:
            raise InputError(f"{path} is encrypted. Unpack it, and import the folder.")
        if member.file_size > max(_SMALL_BYTES, member.compress_size * _MOST_COMPRESSION):
            raise not_an_export(path, f"its {member.filename} would unpack to {member.file_size >> 20} MB")
    return [(archive.open(member), member.file_size) for member in members]


def _members(path: Path, members: list[tuple[IO[bytes], int]], progress: Progress) -> Iterator[Any]:
    total, done = sum(size for _, size in members), 0
    try:
        if not members:
            raise not_an_export(path, "it holds no conversations.json")
        if total > MAX_EXPORT_BYTES:
            raise InputError(
                f"{path} holds {total >> 30} GB of chats, and the limit is {MAX_EXPORT_BYTES >> 30} GB. "
                "Unpack it, and import its conversations files one by one."
            )
        for stream, size in members:
            text = io.TextIOWrapper(stream, "utf-8-sig", "replace")
            for element in _elements(path, text):
                yield element
                progress(done + stream.tell(), total)
            done += size
    finally:
        for stream, _ in members:
            stream.close()


def _elements(path: Path, stream: IO[str]) -> Iterator[Any]:
    """The elements of one JSON array, of which only one is in memory at a time."""
    decoder, buffer, place = json.JSONDecoder(strict=False), stream.read(_BLOCK_CHARACTERS).lstrip(), 1
    if not buffer.startswith("["):
        raise not_an_export(path, "it is not a JSON list of conversations")
    while True:
        place += len(gap[0]) if (gap := _GAP.match(buffer, place)) else 0
        if buffer.startswith("]", place):
            return
        try:
            element, place = decoder.raw_decode(buffer, place)
        except (ValueError, RecursionError):
            buffer, place = buffer[place:], 0
            if len(buffer) >= MAX_CONVERSATION_CHARACTERS:
                raise InputError(
                    f"{path} has a chat that is damaged or over {MAX_CONVERSATION_CHARACTERS >> 20} MB. "
                    "Those before it were imported. Request a new export."
                ) from None
            # Doubling keeps the repeated parsing of a long conversation linear.
            if not (more := stream.read(max(_BLOCK_CHARACTERS, len(buffer)))):
                raise InputError(
                    f"{path} is cut short or damaged. The conversations before that point were imported. "
                    "Download it again."
                ) from None
            buffer += more
        else:
            yield element

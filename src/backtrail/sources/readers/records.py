"""Decoding one JSON record, repairing what can be repaired."""

import re
from typing import Any, TypeVar

import msgspec

from backtrail.sources.base import Reading

T = TypeVar("T")

BROKEN = "broken"
TOO_DEEP = "too deeply nested"

_ANY = msgspec.json.Decoder()


class BadRecord(Exception):
    """The argument says why, in words fit for a warning."""


def unknown_type(kind: str | None) -> str:
    """Why a record is skipped. One that names no type is broken."""
    return f"of unknown type {kind[:40]!r}" if kind else BROKEN


def decode(content: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        try:
            return decoder.decode(content)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return decoder.decode(_repaired(content))
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
    except (ValueError, msgspec.MsgspecError):
        raise BadRecord(BROKEN) from None


def decode_any(content: bytes | str) -> Any:
    return decode(content.encode("utf-8", "replace") if isinstance(content, str) else content, _ANY)


def decode_embedded(value: Any) -> Any:
    """A value that may be JSON inside a string. What does not parse comes back as it is."""
    if not isinstance(value, str | bytes):
        return value
    try:
        return decode_any(value)
    except BadRecord:
        return value


def decode_object(content: Any, reading: Reading) -> dict[str, Any]:
    """A record that is a whole cell or file. One that is no JSON object is counted, and comes back empty."""
    if not isinstance(record := decode_embedded(content), dict) or not record:
        reading.skip("missing or over 64 MB" if content is None else BROKEN)
        return {}
    return record


def _repaired(content: bytes) -> bytes:
    """The standard parser accepts lone surrogates, NaN and raw control characters; msgspec does not."""
    import json

    text = content.decode("utf-8", "replace").strip("\ufeff\0\x1a \t\r\n")
    value = json.loads(text, strict=False, parse_constant=lambda _: None)
    return re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False)).encode()

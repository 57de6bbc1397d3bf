"""Bytes to text. Agents write UTF-8; people save files in whatever their editor chose."""

import io
import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

# Offered every code page, the detector takes a short Western text for a Baltic or Central European one.
_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "cp1253", "cp932", "gb18030", "cp949"),
]


def decode_saved(content: bytes) -> str:
    """A file that a person saved, with `\\n` line endings. Raises `UnicodeError` if it is not text."""
    from charset_normalizer import from_bytes

    readings = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False, threshold=math.inf)
    best = min(readings, key=_doubt, default=None)
    if best is None:
        raise UnicodeError("it is not text in a known encoding")
    return io.StringIO(str(best), newline=None).read()


def _doubt(reading: "CharsetMatch") -> tuple[bool, float, bool]:
    """No other encoding is valid UTF-8 by chance. Where `café` fits several code pages, take the Western."""
    is_utf8 = reading.encoding == "utf_8" and reading.multi_byte_usage > 0
    return not is_utf8, reading.chaos, reading.encoding != "cp1252"


def decode_utf8(content: bytes) -> str:
    """A file that a program wrote, with `\\n` line endings. A damaged byte becomes U+FFFD."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()


def decode_exact(content: bytes) -> str:
    """UTF-8 that is written out again unchanged, so nothing may be guessed. Raises `UnicodeError`."""
    # UTF-16 without a byte order mark would pass, with a NUL after every letter.
    if content.count(0) > len(content) // 4:
        raise UnicodeError("it is not UTF-8")
    return content.decode()

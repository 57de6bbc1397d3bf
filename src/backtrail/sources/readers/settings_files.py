"""Agents' settings files, which people edit by hand."""

import os
import re
from pathlib import Path
from typing import Any

from backtrail.base.paths import expand
from backtrail.errors import SourceError
from backtrail.sources.readers.files import read_side_text
from backtrail.sources.readers.records import BadRecord, decode_any
from backtrail.sources.readers.values import nested, text

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*"?)|,(?=\s*[\]}])')


def read_setting(path: Path, dotted: str) -> Any:
    """One value from JSON that may have comments and trailing commas; None if it is missing or broken."""
    try:
        content = _STRING_OR_COMMENT.sub(r"\1", read_side_text(path) or "")
        return nested(decode_any(_STRING_OR_TRAILING_COMMA.sub(r"\1", content)), dotted) if content else None
    except (SourceError, BadRecord):
        return None


def folder_setting(path: Path, dotted: str, home: Path) -> Path | None:
    """A setting that names a folder. A relative one differs with each project, so it cannot be followed."""
    value = text(read_setting(path, dotted)).strip()
    is_usable = value.isprintable() and (value.startswith("~") or os.path.isabs(value))
    return expand(value, home) if is_usable else None

"""Agents' settings files, which people edit by hand."""

import os
from pathlib import Path
from typing import Any

from backtrail.base.log import log_ignored
from backtrail.base.paths import expand
from backtrail.base.text.json_syntax import parse
from backtrail.errors import SourceError
from backtrail.sources.readers.files import read_side_text
from backtrail.sources.readers.values import mapping, nested, text


def read_setting(path: Path, dotted: str) -> Any:
    """One value from JSON that may have comments and trailing commas; None if it is missing or broken."""
    try:
        content = read_side_text(path)
        settings = mapping(parse(content).value) if content else {}
        return settings.get(dotted, nested(settings, dotted))  # an editor's keys have dots in them
    except (SourceError, ValueError, RecursionError):
        log_ignored()
        return None


def folder_setting(path: Path, dotted: str, home: Path) -> Path | None:
    """A setting that names a folder. A relative one differs with each project, so it cannot be followed."""
    value = text(read_setting(path, dotted)).strip()
    is_usable = value.isprintable() and (value.startswith("~") or os.path.isabs(value))
    return expand(value, home) if is_usable else None

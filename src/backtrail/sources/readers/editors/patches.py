"""The files that an `apply_patch` tool's input names."""

import re

_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)


def patched_files(patch: str) -> tuple[str, ...]:
    return tuple(_PATCHED_FILE.findall(patch))

"""The patch format of the `apply_patch` tool, which has no line numbers."""

import re

from backtrail.base.regexes import regex
from backtrail.sources.events import FileChanged

_FILE = regex(r"^\*\*\* (Add|Update|Delete) File: (.*\S)[ \t\r]*$", re.MULTILINE)
_MOVE = regex(r"^\*\*\* Move to: (.*\S)", re.MULTILINE)
_HUNK = regex(r"^@@.*\n?", re.MULTILINE)


def patch_changes(call_id: str, patch: str) -> tuple[FileChanged, ...]:
    parts = _FILE.split(patch.partition("\n*** End Patch")[0])
    return tuple(_change(call_id, *parts[start : start + 3]) for start in range(1, len(parts), 3))


def _change(call_id: str, action: str, path: str, body: str) -> FileChanged:
    if action == "Delete":
        return FileChanged(call_id, path, before="")
    if action == "Add":
        return FileChanged(call_id, path, after="".join(f"{line[1:]}\n" for line in _lines(body)))
    hunks = "".join(_hunk(lines) for part in _HUNK.split(body) if (lines := _lines(part)))
    if move := _MOVE.search(body):
        return FileChanged(call_id, move[1], patch=hunks, moved_from=path)
    return FileChanged(call_id, path, patch=hunks)


def _lines(part: str) -> list[str]:
    kept = [line for line in part.split("\n") if not line.startswith("*** ")]
    body = "\n".join(kept).strip("\n")
    return [line or " " for line in body.split("\n")] if body else []


def _hunk(lines: list[str]) -> str:
    old, new = (sum(not line.startswith(sign) for line in lines) for sign in "+-")
    return f"@@ -1,{old} +1,{new} @@\n" + "".join(f"{line}\n" for line in lines)

"""What an edit tool was asked to change, for agents that record no diff of their own."""

from collections.abc import Iterator
from typing import Any

from backtrail.base.regexes import regex
from backtrail.sources.events import FileChanged
from backtrail.sources.readers.patches import patch_changes
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.values import mapping, mappings, text

_PATH_FIELDS = ("file_path", "filePath", "filepath", "path", "absolute_path", "notebook_path")
_OLD_FIELDS = ("old_string", "oldString", "old_str", "old_text", "oldText", "old", "before")
_NEW_FIELDS = ("new_string", "newString", "new_str", "new_text", "newText", "new", "after")
_WHOLE_FIELDS = ("content", "contents", "file_text")
_LIST_FIELDS = ("edits", "edit", "content")
_PATCH_FIELDS = ("patchText", "patch", "input")
_SEARCH = regex(r"(?:<{5,9}|-{5,9}) SEARCH>?\s*")
_DIVIDER = regex(r"={5,9}\s*")
_REPLACE = regex(r"(?:>{5,9}|\+{5,9}) REPLACE\s*")
# Roo Code puts these between the marker and the old text.
_LINE_HINT = regex(r"\A(?::(?:start|end)_line: ?\d+\n)+-{7}\n")


def named_path(arguments: dict[str, Any]) -> str:
    return _first(arguments, _PATH_FIELDS) or ""


def patch_text(arguments: Any) -> str:
    """The input of an `apply_patch` tool, which is a bare string or one field."""
    return text(arguments) or _first(mapping(arguments), _PATCH_FIELDS) or ""


def requested_changes(call_id: str, raw_arguments: Any, path: str = "") -> tuple[FileChanged, ...]:
    """A file that was written whole counts as new."""
    decoded = decode_embedded(raw_arguments)
    arguments = mapping(decoded)
    if not (path := path or named_path(arguments)):
        return patch_changes(call_id, patch_text(decoded))
    listed = (mappings(arguments.get(name)) or [mapping(arguments.get(name))] for name in _LIST_FIELDS)
    edits = [arguments, *(edit for found in listed for edit in found)]
    pairs = [(_first(edit, _OLD_FIELDS), _first(edit, _NEW_FIELDS)) for edit in edits]
    pairs = [(old, new or "") for old, new in pairs if old is not None or new is not None]
    pairs = pairs or [block[1:] for block in replacement_blocks(text(arguments.get("diff")))]
    pairs = pairs or [(None, _first(arguments, _WHOLE_FIELDS))]
    return tuple(FileChanged(call_id, path, before=old, after=new) for old, new in pairs)


def replacement_blocks(said: str) -> Iterator[tuple[int, str, str]]:
    """Each SEARCH/REPLACE block: the index of its first line, the old text and the new."""
    start, sides = 0, list[list[str]]()
    for index, line in enumerate(said.split("\n")):
        if _SEARCH.fullmatch(line):
            start, sides = index, [[]]
        elif len(sides) == 1 and _DIVIDER.fullmatch(line):
            sides.append([])
        elif len(sides) == 2 and _REPLACE.fullmatch(line):
            yield start, _LINE_HINT.sub("", "".join(sides[0])), "".join(sides[1])
            sides = []
        elif sides:
            sides[-1].append(f"{line}\n")


def _first(arguments: dict[str, Any], names: tuple[str, ...]) -> str | None:
    return next((value for name in names if isinstance(value := arguments.get(name), str)), None)

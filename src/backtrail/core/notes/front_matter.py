"""The block of fields at the top of a note.

It is written as one `key: JSON` line a field, which Agent-note and YAML readers both accept. It is read a
field at a time, so that `title: Fix: issue #3`, which is not YAML, and YAML's lists both come out right.
"""

import json
import re
from collections.abc import Mapping

from backtrail.base.regexes import regex

Fields = dict[str, str | list[str]]

_BLOCK = regex(r"[ \t]*---[ \t]*\n(.*?)^[ \t]*(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KNOWN_KEYS = ("title", "tags", "summary", "category", "project")
# JSON leaves these as they are, but some readers take them for line ends.
_LINE_SEPARATORS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_QUOTED = regex(r"""("(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|\[.*\])\s+#.*""")
_MAX_YAML_CHARACTERS = 50_000


def encode_value(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False).translate(_LINE_SEPARATORS)


def with_front_matter(encoded: Mapping[str, str], content: str) -> str:
    lines = "".join(f"{key}: {value}\n" for key, value in encoded.items())
    return f"---\n{lines}---\n\n{content}\n"


def split_front_matter(text: str) -> tuple[Fields, str]:
    """The known fields and the body. Text between two rules that is not made of fields stays in the body."""
    block = _BLOCK.match(text.lstrip("\n"))
    entries = _entries(block[1]) if block else None
    if block is None or entries is None:
        return {}, text
    fields = {key: _value(lines) for key, lines in entries.items() if key in _KNOWN_KEYS}
    return fields, block.string[block.end() :].lstrip("\n")


def _entries(block: str) -> dict[str, list[str]] | None:
    """Each key's lines: what follows its colon, then the lines that continue it."""
    entries: dict[str, list[str]] = {}
    lines: list[str] | None = None
    margin = 0
    for line in block.split("\n"):
        bare = line.lstrip()
        indent = len(line) - len(bare)
        if not bare or (bare.startswith("#") and (lines is None or indent <= margin)):
            if lines is not None and not bare:
                lines.append("")
        elif lines is not None and (indent > margin or bare.startswith(("- ", "]")) or bare == "-"):
            lines.append(line.expandtabs(2))
        elif ":" in bare:
            key, _, value = bare.partition(":")
            lines, margin = [value.strip()], indent
            entries[key.strip().strip("\"'").lower()] = lines
        else:
            return None
    return entries if entries or not block.strip() else None


def _value(lines: list[str]) -> str | list[str]:
    first = lines[0]
    if any(line.strip() for line in lines[1:]):
        return _yaml_value("\n".join(lines))
    if commented := _QUOTED.fullmatch(first):
        first = commented[1]
    if len(first) > 1 and first[0] == first[-1] == '"':
        try:
            return str(json.loads(first))
        except ValueError:
            return first[1:-1]
    if len(first) > 1 and first[0] == first[-1] == "'":
        return first[1:-1].replace("''", "'")
    return "" if first in ("null", "~") else first


def _yaml_value(source: str) -> str | list[str]:
    import yaml

    try:
        # The base loader builds only strings, lists and maps, so `no` and `1.10` stay as typed.
        value = yaml.load(f"value: {source[:_MAX_YAML_CHARACTERS]}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError):
        return source.partition("\n")[0]
    if isinstance(value, list):
        return [item for item in value if isinstance(item, str)]
    return value.strip() if isinstance(value, str) else ""


def as_list(value: str | list[str]) -> list[str]:
    """A JSON array, or else names between commas."""
    if isinstance(value, list):
        return value
    try:
        decoded = json.loads(value)
    except (ValueError, RecursionError):
        decoded = None
    if isinstance(decoded, list):
        return [str(item) for item in decoded if isinstance(item, str | int | float)]
    return re.split(r",|\s#", value.strip("[]"))

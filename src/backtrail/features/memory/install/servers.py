"""backtrail's entry among an agent's MCP servers, in JSON or TOML. `None` for the entry removes it."""

import copy
import re
import tomllib
from collections.abc import Callable
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from backtrail.base.log import ignoring
from backtrail.features.memory.install.json_document import JsonDocument

NAME = "backtrail"

Entry = dict[str, Any]


def edit_json_server(text: str, key: str, entry: Entry | None) -> str:
    document = JsonDocument(text)
    present = document.get([key, NAME], dict)
    if entry is not None:
        for name, value in merged_entry(present, entry).items():
            if isinstance(value, dict) and document.get([key, NAME, name], dict) is not None:
                for variable, setting in value.items():
                    document.set([key, NAME, name, variable], setting)
            else:
                document.set([key, NAME, name], value)
    elif present is None:
        return text
    else:
        document.remove([key, NAME])
        document.remove_if_empty([key])
    return document.text


def edit_toml_server(text: str, key: str, entry: Entry | None) -> str:
    wanted = _settings(text, key)
    present = wanted[key].get(NAME)
    merged = None if entry is None else merged_entry(present, entry)
    if merged == present:
        return text
    wanted[key].pop(NAME, None)
    if merged is not None:
        wanted[key][NAME] = merged
    # tomlkit counts the comments above a table as the previous table's, and would move or drop them.
    # So plain text edits are tried first, and whichever edit is taken must read back as intended.
    edits: list[Callable[[], str]] = [
        lambda: _append_table(text, key, merged) if merged else _cut_table(text, key),
        lambda: _edit_in_place(text, key, copy.deepcopy(merged)),
    ]
    is_all_crlf = text.count("\r\n") == text.count("\n") > 0
    for edit in edits:
        with ignoring(ValueError, TOMLKitError):
            edited = re.sub(r"\r?\n", "\r\n", edit()) if is_all_crlf else edit()
            if repr(_sorted(_settings(edited, key))) == repr(_sorted(wanted)):
                return edited
    raise unsafe(key)


def unsafe(key: str) -> ValueError:
    return ValueError(f"{key} is laid out in a way that cannot be edited safely")


def merged_entry(present: Entry | None, entry: Entry) -> Entry:
    """What the user added to the entry stays."""
    merged = (present or {}) | entry
    for name, value in (present or {}).items():
        if isinstance(value, dict) and isinstance(merged[name], dict):
            merged[name] = value | merged[name]
    return merged


def _settings(text: str, key: str) -> dict[str, Any]:
    settings = tomllib.loads(text)
    servers = settings.setdefault(key, {})
    if not isinstance(servers, dict) or not isinstance(servers.get(NAME, {}), dict):
        raise ValueError(f"{key} is not a table of tables")
    return settings


def _sorted(value: Any) -> Any:
    """A form whose `repr` compares equal whatever the order of keys, even if it holds `nan`."""
    return sorted((key, _sorted(item)) for key, item in value.items()) if isinstance(value, dict) else value


def _append_table(text: str, key: str, entry: Entry) -> str:
    gap = "\n" if text.endswith("\n") else "\n\n" if text else ""
    return text + gap + tomlkit.dumps({key: {NAME: entry}})


def _cut_table(text: str, key: str) -> str:
    header = re.compile(rf"""\s*\[\s*["']?{key}["']?\s*\.\s*["']?{NAME}["']?\s*[.\]]""")
    kept: list[str] = []
    is_ours = False
    for line in re.split(r"(?<=\n)", text):
        if line.lstrip().startswith("["):
            is_ours = bool(header.match(line))
            if is_ours and kept and not kept[-1].strip():
                kept.pop()
        if not is_ours or line.lstrip()[:1] in ("", "#"):
            kept.append(line)
    return "".join(kept)


def _edit_in_place(text: str, key: str, entry: Entry | None) -> str:
    document: Any = tomlkit.parse(text)
    if entry is None:
        del document[key][NAME]
    else:
        update_table(document[key], {NAME: entry})
    return tomlkit.dumps(document)


def update_table(table: Any, values: Entry) -> None:
    for name, value in values.items():
        if isinstance(value, dict) and name in table:
            update_table(table[name], value)
        elif isinstance(value, dict):
            table[name] = inline = tomlkit.inline_table()
            update_table(inline, value)
        elif table.get(name) != value:
            table[name] = value

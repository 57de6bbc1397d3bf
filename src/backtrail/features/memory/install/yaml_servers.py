"""backtrail's entry in a YAML table of servers. Every other line stays as it is."""

import textwrap
from typing import Any

import yaml

from backtrail.base.log import ignoring
from backtrail.features.memory.install.servers import NAME, Entry, merged_entry, unsafe


def edit_yaml_server(text: str, key: str, entry: Entry | None) -> str:
    expected = _settings(text, key)
    present = expected[key].pop(NAME, None)
    wanted = merged_entry(present, entry) if entry else None
    if wanted == present:
        return text
    if wanted:
        expected[key][NAME] = wanted
    with ignoring(ValueError, yaml.YAMLError):
        if _settings(edited := _edit(text, key, wanted), key) == expected:
            return edited
    raise unsafe(key)


def _settings(text: str, key: str) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        # The full message quotes the file, which may hold keys.
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"it is not valid YAML{f' at line {mark.line + 1}' if mark else ''}") from None
    servers = settings.get(key) or {} if isinstance(settings, dict) else None
    if not isinstance(servers, dict) or not isinstance(servers.get(NAME, {}), dict):
        raise ValueError(f"{key} is not a table of tables")
    return {**settings, key: servers}


def _edit(text: str, key: str, entry: Entry | None) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text if text.endswith("\n") or not text else text + newline
    found = _member(yaml.compose(text, yaml.SafeLoader), key)
    if not found:
        text += f"{key}:{newline}"
        found = _member(yaml.compose(text, yaml.SafeLoader), key)
    if not found:
        raise unsafe(key)
    name, servers = found
    others = servers.value if isinstance(servers, yaml.MappingNode) else []
    lines = text.split(newline)
    if others and servers.start_mark.line == name.start_mark.line:
        raise unsafe(key)
    margin = " " * (others[0][0].start_mark.column if others else 2)
    start = end = name.start_mark.line + 1
    if ours := _member(servers, NAME):
        start = ours[0].start_mark.line
        end = next(at for at in range(start + 1, len(lines)) if not lines[at].startswith(f"{margin} "))
    elif not others:  # `{}` or `null`
        lines[start - 1] = f"{key}:"
    block = yaml.safe_dump({NAME: entry}, sort_keys=False, allow_unicode=True, width=1000) if entry else ""
    lines[start:end] = textwrap.indent(block, margin).splitlines()
    if not entry and len(others) == 1:
        lines[name.start_mark.line] = f"{key}: {{}}"
    return newline.join(lines)


def _member(table: yaml.Node | None, key: str) -> tuple[yaml.Node, yaml.Node] | None:
    members = table.value if isinstance(table, yaml.MappingNode) else []
    return next(((name, value) for name, value in members if name.value == key), None)

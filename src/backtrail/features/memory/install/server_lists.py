"""backtrail's entry in a TOML array of servers, where each has a `name`."""

import tomllib
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from backtrail.base.log import ignoring
from backtrail.features.memory.install.servers import NAME, Entry, merged_entry, unsafe, update_table


def edit_listed_server(text: str, key: str, entry: Entry | None) -> str:
    settings = tomllib.loads(text)
    listed = settings.get(key, [])
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise ValueError(f"{key} is not a list of tables")
    place = next((place for place, each in enumerate(listed) if each.get("name") == NAME), len(listed))
    present = listed[place : place + 1]
    wanted = [merged_entry(present[0] if present else {"name": NAME}, entry)] if entry else []
    if wanted == present:
        return text
    expected = settings | {key: listed[:place] + wanted + listed[place + 1 :]}
    with ignoring(ValueError, TOMLKitError):
        edited = _edit(text, key, place, wanted[0] if wanted else None)
        if {key: []} | tomllib.loads(edited) == expected:
            return edited
    raise unsafe(key)


def _edit(text: str, key: str, place: int, entry: Entry | None) -> str:
    document: Any = tomlkit.parse(text)
    listed = document.get(key)
    if entry is None:
        del listed[place]
    elif listed and place < len(listed):
        update_table(listed[place], entry)
    elif isinstance(listed, tomlkit.items.Array):
        listed.append(table := tomlkit.inline_table())
        update_table(table, entry)
    else:
        update_table(added := tomlkit.table(), entry)
        gap = "\n" if text else ""
        addition = f"{gap}[[{key}]]\n{added.as_string()}"
        return text + addition.replace("\n", "\r\n" if "\r\n" in text else "\n")
    return tomlkit.dumps(document)

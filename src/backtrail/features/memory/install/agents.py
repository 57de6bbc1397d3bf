"""Installing in an agent and uninstalling from it: first the whole plan, then the writing."""

import codecs
import json
import shlex
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from backtrail.base.log import ignoring
from backtrail.base.text.decoding import decode_exact, decode_utf8
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError, SourceError
from backtrail.features.memory.install import hooks, invocation, servers
from backtrail.features.memory.install.files import read_settings, replace_settings, require_writable
from backtrail.sources.agents import claude_desktop
from backtrail.sources.base import Root
from backtrail.sources.registration import HookPlace, Registration

Part = Literal["server", "skill", "hook"]


class Change(Struct, kw_only=True):
    """`detail` is what gets registered. `backup` is set once the old file has been copied."""

    part: Part
    action: Literal["write", "remove", "none"]
    path: str
    detail: str
    backup: str | None = None


class Installation(Struct, kw_only=True):
    agent: str
    dry_run: bool
    changes: list[Change]
    advice: list[str]


class _Edit(NamedTuple):
    part: Part
    path: Path
    detail: str
    before: bytes | None
    after: bytes | None


def registrations(workspace: Workspace) -> dict[str, Registration]:
    """Every agent that can be set up on this machine, plugins' too, by name."""
    found = {}
    for name in workspace.sources.usable:
        try:
            source = workspace.sources.on_this_machine(name)
            if place := source and source.registration():
                found[name] = place
        except SourceError as error:
            workspace.warn(f"{name}: {error}")
    root = Root(home=workspace.paths.home, env=workspace.env)
    return found | {"claude-desktop": claude_desktop.registration(root)}


def install(
    workspace: Workspace,
    agent: str,
    *,
    hook: bool = False,
    uninstall: bool = False,
    dry_run: bool = False,
    announce: Callable[[Change], None] = lambda _: None,
) -> Installation:
    """If any file cannot be understood, none is changed. `announce` sees each change before any is made."""
    known, agent = registrations(workspace), agent.lower()
    if not (place := known.get(agent)):
        raise InputError(f"{agent!r} is not an agent to install in. Use one of: {', '.join(known)}.")
    edits = list(_plan(workspace, place, hook=hook, uninstall=uninstall))
    changes = [
        Change(
            part=edit.part,
            action="none" if edit.after == edit.before else "remove" if uninstall else "write",
            path=str(edit.path),
            detail=edit.detail,
        )
        for edit in edits
    ]
    due = [(edit, change) for edit, change in zip(edits, changes, strict=True) if change.action != "none"]
    for edit, _ in due:
        require_writable(edit.path)
    for change in changes:
        announce(change)
    for edit, change in [] if dry_run else due:
        backup = replace_settings(edit.path, edit.before, edit.after, keep=edit.before != _skill())
        change.backup = str(backup) if backup else None
        if edit.after is None:
            with ignoring(OSError):
                edit.path.parent.rmdir()
    advice = [] if uninstall else list(_advice(place, [edit for edit, _ in due], hook=hook))
    return Installation(agent=agent, dry_run=dry_run, changes=changes, advice=advice)


def _plan(workspace: Workspace, place: Registration, *, hook: bool, uninstall: bool) -> Iterator[_Edit]:
    command, *arguments = [*invocation.program(), "mcp"]
    entry: servers.Entry = {**place.server_fields, "command": command, "args": arguments}
    if variables := invocation.variables(workspace.env):
        entry["env"] = variables
    edit = servers.edit_toml_server if place.servers_file.suffix == ".toml" else servers.edit_json_server
    yield _edit_settings(
        "server",
        place.servers_file,
        shlex.join([*(f"{name}={value}" for name, value in variables.items()), command, *arguments]),
        lambda text: edit(text, place.servers_key, None if uninstall else entry),
    )
    if place.skills_folder:
        path = place.skills_folder / servers.NAME / "SKILL.md"
        detail = "when to save, recall and import"
        yield _Edit("skill", path, detail, read_settings(path), None if uninstall else _skill())
    if place.hook and (hook or uninstall or _has_hook(place.hook)):
        where, line = place.hook, invocation.hook_command(workspace.env)
        yield _edit_settings(
            "hook",
            where.file,
            line,
            lambda text: hooks.remove_hook(text, where) if uninstall else hooks.add_hook(text, where, line),
        )


def _skill() -> bytes:
    return files("backtrail.features.memory.install").joinpath("skill/SKILL.md").read_bytes()


def _has_hook(place: HookPlace) -> bool:
    """A hook installed earlier must follow the program when that moves."""
    try:
        return hooks.has_hook(decode_utf8(read_settings(place.file) or b""), place)
    except (ValueError, InputError):
        return False


def _edit_settings(part: Part, path: Path, detail: str, change: Callable[[str], str]) -> _Edit:
    before = read_settings(path)
    content = before or b""
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    try:
        text = decode_exact(content.removeprefix(mark))
        edited = change(text)
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 and run this again; nothing was changed."
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"Cannot understand {path}: {error}. Correct it and run this again; nothing was changed."
        ) from None
    return _Edit(part, path, detail, before, before if edited == text else mark + edited.encode())


def _advice(place: Registration, edits: list[_Edit], *, hook: bool) -> Iterator[str]:
    if hook and not place.hook:
        yield f"{place.label} has no session-start hook, so --hook adds nothing."
    if "archive-v0" in Path(invocation.program()[0]).parts:
        yield "This path is in uv's cache, which may be cleared. Use `uv tool install`, then run this again."
    for edit in edits:
        if edit.path.suffix == ".json" and not _is_strict_json(edit.after or b""):
            yield f"{edit.path} has comments or trailing commas. {place.label} may reject those."
        if edit.part == "server" and place.advice:
            yield place.advice
        if edit.part == "hook" and place.hook and place.hook.advice:
            yield place.hook.advice
    if edits:
        yield f"Restart {place.label} to load the changes."


def _is_strict_json(content: bytes) -> bool:
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return False
    return True

"""Installing in agents and uninstalling from them: first the whole plan, then the writing."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from backtrail.base.log import ignoring
from backtrail.core.sessions.filters import source_name
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError, SourceError
from backtrail.features.memory.install import invocation
from backtrail.features.memory.install.files import replace_settings, require_writable
from backtrail.features.memory.install.plan import Edit, Part, Plan, skill
from backtrail.sources.agents import claude_desktop
from backtrail.sources.base import Root
from backtrail.sources.registration import Registration

_OFFERS: dict[Part, str] = {
    "allow": "To let the tools that only read run without a prompt, add --allow.",
    "status_line": "To see Claude Code's usage limits in `backtrail status`, add --status-line.",
}


class Change(Struct, kw_only=True):
    """`detail` is what gets registered. `backup` is set once the old file has been copied."""

    agent: str
    part: Part
    action: Literal["write", "remove", "none"]
    path: str
    detail: str
    backup: str | None = None


class Installation(Struct, kw_only=True):
    """`agent` is "all" when every agent that is present was set up."""

    agent: str
    dry_run: bool
    changes: list[Change]
    advice: list[str]


def registrations(workspace: Workspace, *, only_present: bool = False) -> dict[str, Registration]:
    """Every agent that can be set up on this machine, plugins' too, by name."""
    found = {}
    for name in workspace.sources.usable:
        try:
            source = workspace.sources.on_this_machine(name)
            if not source or not (place := source.registration()):
                continue
            if not only_present or any(map(os.path.exists, (place.servers_file, *source.folders()))):
                found[name] = place
        except SourceError as error:
            workspace.warn(f"{name}: {error}")
    desktop = claude_desktop.registration(Root(home=workspace.paths.home, env=workspace.env))
    if not only_present or desktop.servers_file.parent.exists():
        found["claude-desktop"] = desktop
    return found


def install(
    workspace: Workspace,
    agent: str | None,
    *,
    hook: bool = False,
    allow: bool = False,
    status_line: bool = False,
    uninstall: bool = False,
    dry_run: bool = False,
    announce: Callable[[Change], None] = lambda _: None,
) -> Installation:
    """With no `agent`, every one that is present. `announce` sees each change before any is made.

    If any file cannot be understood, none is changed.
    """
    places = _chosen(workspace, agent)
    flags: dict[Part, bool] = {"hook": hook, "allow": allow, "status_line": status_line}
    asked = {part for part, is_asked in flags.items() if is_asked}
    plan = Plan(workspace.env, asked, uninstall=uninstall)
    changes: list[Change] = []
    advice: list[str] = []
    for name, place in places.items():
        edits = plan.add(place)
        changes += [_describe(name, edit, uninstall=uninstall) for edit in edits]
        advice += _missing_parts(place, asked) if agent else []
        advice += _advice(workspace, place, [edit for edit in edits if edit.after != edit.before])
    due: dict[Path, list[tuple[Edit, Change]]] = {}
    for edit, change in zip(plan.edits, changes, strict=True):
        if change.action != "none":
            require_writable(edit.path)
            due.setdefault(edit.path, []).append((edit, change))
    for change in changes:
        announce(change)
    for steps in [] if dry_run else due.values():
        (first, change), (last, _) = steps[0], steps[-1]
        change.backup = _write(first.path, first.before, last.after)
    advice += [offer for part, offer in _OFFERS.items() if part in plan.offers]
    return Installation(
        agent=next(iter(places)) if agent else "all",
        dry_run=dry_run,
        changes=changes,
        advice=[] if uninstall else list(dict.fromkeys(advice)),
    )


def _chosen(workspace: Workspace, agent: str | None) -> dict[str, Registration]:
    known = registrations(workspace, only_present=agent is None)
    if agent is None:
        if not known:
            raise InputError("No agent that takes an MCP server was found. Start one once, or give its name.")
        return known
    name = source_name(agent.lower())
    if name not in known:
        raise InputError(f"{name!r} is not an agent to install in. Use one of: {', '.join(known)}.")
    return {name: known[name]}


def _describe(agent: str, edit: Edit, *, uninstall: bool) -> Change:
    return Change(
        agent=agent,
        part=edit.part,
        action="none" if edit.after == edit.before else "remove" if uninstall else "write",
        path=str(edit.path),
        detail=edit.detail,
    )


def _write(path: Path, before: bytes | None, after: bytes | None) -> str | None:
    backup = replace_settings(path, before, after, keep=before != skill())
    if after is None:
        with ignoring(OSError):
            path.parent.rmdir()
    return str(backup) if backup else None


def _missing_parts(place: Registration, asked: set[Part]) -> Iterator[str]:
    if "hook" in asked and not place.hook:
        yield f"{place.label} has no session-start hook, so --hook adds nothing."
    if "allow" in asked and not place.allow:
        yield f"backtrail cannot allow tools in {place.label}, so --allow adds nothing."
    if "status_line" in asked and not place.status_line_file:
        yield f"{place.label} gives no limits to a status line, so --status-line adds nothing."


def _advice(workspace: Workspace, place: Registration, edits: list[Edit]) -> Iterator[str]:
    if "archive-v0" in Path(invocation.program()[0]).parts:
        yield "This path is in uv's cache, which may be cleared. Use `uv tool install`, then run this again."
    for edit in edits:
        if (
            edit.path.suffix == ".json"
            and not place.allows_comments
            and not _is_strict_json(edit.after or b"")
        ):
            yield f"{edit.path} has comments or trailing commas. {place.label} may reject those."
        if edit.part == "server" and place.advice:
            yield place.advice
        if edit.part == "hook" and place.hook and place.hook.advice:
            yield place.hook.advice
        if edit.part in ("hook", "status_line") and os.name == "nt" and invocation.variables(workspace.env):
            names = ", ".join(invocation.variables(workspace.env))
            yield f"On Windows the command cannot carry {names}. Set them for your account, with `setx`."
    if edits:
        yield f"Restart {place.label} to load the changes."


def _is_strict_json(content: bytes) -> bool:
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return False
    return True

"""The sources that are installed, plugins included, and where each looks."""

import os
from collections.abc import Sequence

from msgspec import Struct

from backtrail.base.paths import shorten_home
from backtrail.core.workspace import Workspace
from backtrail.sources.base import Source


class SourceFolder(Struct):
    """`host` names the machine that the folder was copied or mounted from."""

    path: str
    exists: bool
    host: str | None


class InstalledSource(Struct, kw_only=True):
    """`plugin` is the package that brought it, and `problem` says why that could not be set up."""

    name: str
    label: str
    enabled: bool
    agent_shell_id: str | None
    plugin: str | None
    problem: str | None
    folders: list[SourceFolder]


def installed_sources(workspace: Workspace) -> list[InstalledSource]:
    """It reads no session and does not open the store."""
    return [_describe(workspace, name) for name in workspace.sources.names]


def _describe(workspace: Workspace, name: str) -> InstalledSource:
    registry, clean = workspace.sources, workspace.clean.path
    instances = [source for source in registry.enabled if source.name == name]
    source_class = registry.source_class(name) if name in registry.usable else None
    plugin = registry.plugins.get(name)
    problem = registry.faults.get(plugin) if plugin else None
    return InstalledSource(
        name=clean(name),
        label=clean(registry.label(name)),
        enabled=bool(instances),
        agent_shell_id=source_class.agent_shell_id if source_class else None,
        plugin=clean(plugin.package) if plugin else None,
        problem=problem and clean(problem),
        folders=[
            SourceFolder(clean(str(folder)), os.path.isdir(folder), source.root.host)
            for source in instances
            for folder in source.folders()
        ],
    )


def searched_folders(workspace: Workspace, sources: Sequence[str] = ()) -> list[str]:
    """One line for each source, and one more for each other root in which it has a folder."""
    lines = []
    for source in workspace.sources.enabled:
        if source.folders() and (not sources or source.name in sources):
            places, exists = searched_places(workspace, source)
            if exists or source.root.folder or not source.root.configured:
                lines.append(
                    workspace.clean.path(f"{source.label}: {places}{'' if exists else ' (not found)'}")
                )
    return lines


def searched_places(workspace: Workspace, source: Source) -> tuple[str, bool]:
    """The source's folders that exist or, with False, its usual one."""
    folders = source.folders()
    present = [folder for folder in folders if os.path.isdir(folder)]
    places = ", ".join(shorten_home(str(folder), workspace.paths.home) for folder in present or folders[:1])
    return (places or "no folder") + (f" on {source.root.host}" if source.root.host else ""), bool(present)

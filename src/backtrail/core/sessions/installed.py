"""The sources that are installed, plugins included, and where each looks."""

import os

from msgspec import Struct

from backtrail.core.workspace import Workspace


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
    source_class, plugin = registry.classes.get(name), registry.plugins.get(name)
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

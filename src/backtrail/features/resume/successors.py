"""The agents that work can be handed off to."""

from typing import NamedTuple

from backtrail.core.sessions.lookup import find_session
from backtrail.core.workspace import Workspace
from backtrail.features.resume.programs import missing_program


class Successor(NamedTuple):
    """An agent that can be started with a brief."""

    source: str
    label: str
    is_installed: bool


def successors(workspace: Workspace, session_id: str) -> list[Successor]:
    """The installed ones first, and among those the session's own agent last."""
    row, found = find_session(workspace, session_id), []
    for name in workspace.sources.usable:
        source = workspace.sources.owner(name, None)
        if source and (argv := source.start_argv("")):
            # What another machine has installed cannot be seen from here.
            is_installed = bool(row.project_host) or not missing_program(argv, workspace.env)
            found.append(Successor(name, source.label, is_installed))
    return sorted(found, key=lambda each: (not each.is_installed, each.source == row.source))

"""What the filter menus offer."""

from collections import Counter
from typing import NamedTuple

from backtrail.base.paths import shorten_home
from backtrail.core.sessions.lookup import visible_sessions
from backtrail.core.workspace import Workspace


class Choices(NamedTuple):
    """Each maps a parameter's value to its label."""

    projects: dict[str, str]
    sources: dict[str, str]


def filter_choices(workspace: Workspace) -> Choices:
    rows = visible_sessions(workspace, everything=True)
    names = {row.project_path: row.project for row in rows if row.project_path and row.project}
    uses = Counter(name.casefold() for name in names.values())
    projects = {
        (name if uses[name.casefold()] == 1 else path): (
            name if uses[name.casefold()] == 1 else f"{name} ({shorten_home(path, workspace.paths.home)})"
        )
        for path, name in sorted(names.items(), key=lambda item: item[1].casefold())
    }
    sources = sorted({row.source for row in rows} & workspace.sources.classes.keys())
    return Choices(projects, {source: workspace.sources.label(source) for source in sources})

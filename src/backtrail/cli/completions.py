"""What Tab offers for session ids, sources and projects. It goes by the store as it is, with no refresh."""

from collections.abc import Callable, Iterable
from functools import partial

import click
from click.shell_completion import CompletionItem

from backtrail.base.log import log_ignored
from backtrail.core.sessions.lookup import visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError

_MOST_OFFERED = 50

Offers = Callable[[Workspace], Iterable[tuple[str, str]]]


def attach(command: click.Command) -> None:
    for parameter in command.params:
        if offers := _OFFERS.get(parameter.name or ""):
            parameter.shell_complete = partial(_complete, offers)  # type: ignore[method-assign]


def _complete(offers: Offers, _context: click.Context, typed: str) -> list[CompletionItem]:
    try:
        with Workspace(freshness=None) as workspace:
            found = {value: about for value, about in offers(workspace) if value.startswith(typed)}
    except (BacktrailError, OSError):
        log_ignored()
        return []  # the command itself will say what is wrong
    # bash inserts a value as it is, so offer only those that need no quoting.
    plain = [value for value in found if all(c.isalnum() or c in "-_.+" for c in value)]
    return [CompletionItem(value, help=found[value] or None) for value in plain[:_MOST_OFFERED]]


def _stored(workspace: Workspace) -> list[tuple[str, str, str | None]]:
    """Each session's id, title and project."""
    rows = visible_sessions(workspace) if workspace.paths.store.exists() else []
    return [(row.id, row.title, row.project) for row in rows]


def _installable(workspace: Workspace) -> list[tuple[str, str]]:
    from backtrail.features.memory.install.agents import registrations

    return [(name, place.label) for name, place in registrations(workspace).items()]


_OFFERS: dict[str, Offers] = {
    "agent": _installable,
    "session_id": lambda workspace: ((id_, title) for id_, title, _ in _stored(workspace)),
    "project": lambda workspace: ((project, "") for _, _, project in _stored(workspace) if project),
    "sources": lambda workspace: ((name, workspace.sources.label(name)) for name in workspace.sources.names),
}

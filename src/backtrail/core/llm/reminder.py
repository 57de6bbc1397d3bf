"""Saying once, and not on every run, that the default model is not installed."""

from backtrail.core.workspace import Workspace

_SAID = "models.reminded"


def is_reminder_due(workspace: Workspace) -> bool:
    """True the first time that it is asked, whichever command asks."""
    store = workspace.store
    if store.meta(_SAID):
        return False
    if not store.is_read_only:
        store.set_meta(_SAID, 1)
    return True

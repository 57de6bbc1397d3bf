"""The user's own name for a session, which wins over every other."""

from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.lookup import find_session
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.model import Session
from backtrail.store.marks import choose_name
from backtrail.store.sessions import sessions_by_pk

MAX_TITLE_LENGTH = 200


def rename(workspace: Workspace, session_id: str, title: str | None) -> Session:
    """None removes the name again."""
    if title is not None:
        title = " ".join(workspace.clean(title).split())
        if not title:
            raise InputError("The title is empty. Type one, or use --clear to remove the name you gave.")
        if len(title) > MAX_TITLE_LENGTH:
            raise InputError(f"The title has {len(title)} characters. Shorten it to {MAX_TITLE_LENGTH}.")
    workspace.ensure_fresh()
    with workspace.store.transaction():
        row = find_session(workspace, session_id)
        choose_name(workspace.store, row.pk, title)
        renamed = sessions_by_pk(workspace.store, [row.pk])
    return describe(workspace, renamed, live_signals(workspace))[0]

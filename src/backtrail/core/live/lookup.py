"""From a typed id to a session as it is right now."""

from typing import NamedTuple

from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.lookup import find_session
from backtrail.core.workspace import Workspace
from backtrail.model import Session
from backtrail.store.sessions import SessionRow


class Current(NamedTuple):
    row: SessionRow
    session: Session


def look_up(workspace: Workspace, typed: str) -> Current:
    row = find_session(workspace, typed)
    return Current(row, describe(workspace, [row], live_signals(workspace))[0])

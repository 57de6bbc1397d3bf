"""The calls that a running session has made and not yet had answered."""

from collections.abc import Sequence

from backtrail.core.workspace import Workspace
from backtrail.model import Turn
from backtrail.store import sessions, turns
from backtrail.store.sessions import SessionRow


def pending_calls(workspace: Workspace, row: SessionRow) -> list[Turn]:
    """Oldest first. A subagent's prompt appears on its parent's screen, and nothing says whose it is."""
    store = workspace.store
    own = turns.turn_by_key(store, row.pk, row.pending_key)
    prompts = turns.last_turns(store, row.pk, "user")
    since = prompts[0].at.timestamp() if prompts and prompts[0].at else 0
    recent = [child for child in sessions.children(store, row) if (child.updated_at or 0) >= since]
    calls = [own, *(turns.turn_by_key(store, child.pk, child.pending_key) for child in reversed(recent))]
    if own and own.kind in ("question", "plan"):
        return [own]
    if direct := [call for call in calls if call and call.kind != "subagent"]:
        return direct
    if own:
        return [own]
    return [
        Turn(number=0, role="tool", text=child.title, at=None, tool="subagent", kind="subagent")
        for child in recent
        if child.ending in ("open", "unanswered")
    ][:1]


def call_text(calls: Sequence[Turn]) -> str | None:
    """Each tool with its command, on lines of their own."""
    return "\nor ".join(": ".join(filter(None, (call.tool, call.text))) for call in calls) or None

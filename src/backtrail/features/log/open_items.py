"""What a session left open."""

from backtrail.base.text.prose import clip
from backtrail.base.text.replies import closing_question
from backtrail.core.workspace import Workspace
from backtrail.features.log.shapes import OpenItem
from backtrail.sources.base import LiveSignal
from backtrail.store.sessions import SessionRow, work_items
from backtrail.store.turns import last_turns

_CHARACTERS = 160
_STOPPED = {"limit": "Stopped at a usage limit", "error": "Stopped on an error"}


def open_items(workspace: Workspace, row: SessionRow, signal: LiveSignal | None) -> list[OpenItem]:
    items = [
        OpenItem(session_id=row.id, kind="todo", text=clip(todo.text, _CHARACTERS))
        for todo in work_items(workspace.store, row.pk).todos
        if todo.is_open
    ]
    if row.ending != "finished":
        is_running = signal and signal.state in ("waiting", "working")
        state = "In progress" if is_running else _STOPPED.get(row.ending, "Stopped mid-task")
        items.append(
            OpenItem(session_id=row.id, kind="stopped", text=clip(f"{state}: {row.title}", _CHARACTERS))
        )
    else:
        for reply in last_turns(workspace.store, row.pk, "assistant", own=True):
            if question := closing_question(reply.text):
                items.append(OpenItem(session_id=row.id, kind="question", text=clip(question, _CHARACTERS)))
    return items

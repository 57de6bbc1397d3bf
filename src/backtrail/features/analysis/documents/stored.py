"""Stored sessions and notes as documents."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from backtrail.base.text.prose import clip
from backtrail.core.workspace import Workspace
from backtrail.features.analysis.documents.document import Cue, Document, Transcript, assemble
from backtrail.features.analysis.documents.formats import split_lines
from backtrail.features.analysis.documents.redaction import clean_keeping_lines
from backtrail.model import Turn
from backtrail.store.sessions import SessionRow
from backtrail.store.turns import load_turns

_ACTION_LENGTH = 200


def session_document(workspace: Workspace, row: SessionRow, *, with_inherited: bool) -> Document:
    """What was said, and one line for each command or edit: what an agent did can differ from its words."""
    agent = workspace.sources.label(row.source)
    turns = [turn for turn in load_turns(workspace.store, row.pk) if with_inherited or not turn.inherited]
    document = assemble(
        Transcript("session", list(_cues(turns, agent))),
        workspace.clean,
        name=f"{agent}: {row.title}",
        kind="session",
        origin=f"{row.source}:{row.id}",
        unit="turn",
    )
    return _dated(document, row.created_at or row.updated_at)


def note_document(workspace: Workspace, *, title: str, path: str, text: str, created_at: float) -> Document:
    lines = split_lines(clean_keeping_lines(text, workspace.clean))
    for line in lines:
        line.starts_paragraph = True
    name = f"Note: {clip(title, 120)}"
    return _dated(
        assemble(Transcript("note", lines), workspace.clean, name=name, kind="note", origin=path), created_at
    )


def _cues(turns: Sequence[Turn], agent: str) -> Iterator[Cue]:
    for turn in turns:
        if turn.role != "tool":
            speaker, text = agent if turn.role == "assistant" else "User", turn.text.strip()
        elif turn.kind in ("shell", "edit") and turn.status != "failed":
            action = (
                f"edited {', '.join(turn.paths) or turn.text}" if turn.kind == "edit" else f"ran {turn.text}"
            )
            speaker, text = f"{agent} (tool)", clip(action, _ACTION_LENGTH)
        elif turn.kind in ("plan", "question"):
            speaker, text = agent, turn.text.strip()
        else:
            continue
        if text:
            yield Cue(text, turn.number, speaker, starts_paragraph=True)


def _dated(document: Document, seconds: float | None) -> Document:
    if seconds is not None:
        local = datetime.fromtimestamp(seconds, UTC).astimezone()
        document.date, document.time_of_day = local.date(), local.time()
    return document

"""The six note tools, under Agent-note's names and with its JSON. Docstrings are what the model reads."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from mcp.types import CallToolResult, ContentBlock, TextContent
from msgspec import json, to_builtins
from pydantic import BeforeValidator, WithJsonSchema

from backtrail.base.text.tokens import estimate_tokens
from backtrail.core.notes import browse, raw
from backtrail.core.notes.browse import RecentNote
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.memory import note_search
from backtrail.features.memory.note_saving import save_note
from backtrail.features.memory.note_search import NoteHit
from backtrail.features.memory.quoting import NOTICE
from backtrail.features.memory.session_import import import_session
from backtrail.mcp.replies import (
    DEFAULT_BUDGET,
    FRAME_TOKENS,
    Budget,
    Offset,
    call_workspace,
    fitting,
    head,
    warning_line,
)

Listed = TypeVar("Listed", NoteHit, RecentNote)

_FIELD_TOKENS = 60


def _as_list(given: object) -> object:
    return given if isinstance(given, list) else [tag for tag in str(given).split(",") if tag.strip()]


# Bad tags must never block a save, so anything is let in.
Tags = Annotated[
    Sequence[Any], BeforeValidator(_as_list), WithJsonSchema({"type": "array", "items": {"type": "string"}})
]


def create_note(
    content: str,
    title: str | None = None,
    tags: Tags = (),
    summary: str | None = None,
    project: str | None = None,
) -> CallToolResult:
    """Save a durable Markdown note, only when the user asks for one. Make it complete on its own: keep the
    reasons, constraints and uncertainty, and leave out secrets. Reuse a few topic tags from list_tags, plus
    at most one of idea, decision, preference, session-handoff. Notes never change: an update is a new note.
    `project` is the project's folder (default: the current one; "" for none)."""
    with call_workspace() as workspace:
        if not content.strip():
            # Agent-note's clients read the error from the JSON.
            failure = _reply(workspace, {"error": "note content cannot be empty"})
            failure.is_error = True
            return failure
        saved = save_note(workspace, content, title=title, tags=tags, summary=summary, project=project)
        saved.title = _short(workspace.clean(saved.title))
        saved.summary = saved.summary and _short(workspace.clean(saved.summary))
        return _reply(workspace, saved)


def import_conversation(
    content: str = "",
    original_date: str | None = None,
    title: str | None = None,
    session_id: str | None = None,
) -> CallToolResult:
    """Keep a raw conversation, once, when the user asks to import it. Give its exact text as `content`, or
    a coding-agent `session_id`. Raw text is not searchable: follow `next_action` in the result."""
    with call_workspace() as workspace:
        if session_id and content:
            raise InputError("Give either content or session_id, not both.")
        if session_id:
            done = import_session(workspace, session_id, original_date=original_date, title=title)
        else:
            done = raw.import_conversation(workspace, content, original_date=original_date, title=title)
        return _reply(workspace, done)


def search_notes(
    query: str, limit: int = 10, tags: Tags = (), offset: Offset = 0, budget: Budget = DEFAULT_BUDGET
) -> CallToolResult:
    """Find saved notes by meaning, keywords and tags. A note must have all of `tags`. Among close matches the
    newest comes first, and is the current view. Use read_note on one that is `truncated`."""
    with call_workspace() as workspace:
        hits = note_search.search_notes(workspace, query, limit=offset + limit, tags=list(map(str, tags)))
        return _page_of_notes(workspace, hits, offset, budget)


def list_recent_notes(
    days: int = 7, tags: Tags = (), offset: Offset = 0, budget: Budget = DEFAULT_BUDGET
) -> CallToolResult:
    """List the notes of the last `days`, newest first. A note must have all of `tags`."""
    with call_workspace() as workspace:
        notes = browse.recent_notes(workspace, days, list(map(str, tags)))
        return _page_of_notes(workspace, notes, offset, budget)


def list_tags(offset: Offset = 0, budget: Budget = DEFAULT_BUDGET) -> CallToolResult:
    """List the tags that notes have, the most used first. Look here before you invent a tag."""
    with call_workspace() as workspace:
        counts = browse.tag_counts(workspace)
        page = fitting(counts[offset:], budget - FRAME_TOKENS, _encode)
        return _reply(workspace, page, more=_more(offset + len(page), len(counts), "tags"))


def read_note(path: str, offset: Offset = 0, budget: Budget = DEFAULT_BUDGET) -> CallToolResult:
    """Read a whole note, by a `path` from search_notes or list_recent_notes. Secrets are redacted."""
    with call_workspace() as workspace:
        note = browse.read_note(workspace, path, redact=True)
        whole, note.content, note.summary = note.content, "", note.summary and _short(note.summary)
        note.content = head(whole[offset:], budget - FRAME_TOKENS - _tokens(note), _encode)
        more = _more(offset + len(note.content), len(whole), "characters")
        return _reply(workspace, note, notice=NOTICE, more=more)


def _page_of_notes(workspace: Workspace, notes: list[Listed], offset: int, budget: int) -> CallToolResult:
    room = budget - FRAME_TOKENS
    for note in notes:
        note.title, note.summary = _short(note.title), note.summary and _short(note.summary)
    page = fitting(notes[offset:], room, _encode)
    if page and _tokens(page[0]) > room:
        first = page[0]
        text, first.text, first.truncated = first.text, "", True
        first.text = head(text, room - _tokens(first), _encode)
    more = _more(offset + len(page), len(notes), "notes")
    return _reply(workspace, page, notice=NOTICE if page else "", more=more)


def _more(reached: int, total: int, things: str) -> str:
    return f"{total - reached} more {things}. Call again with offset={reached}." if reached < total else ""


def _short(text: str) -> str:
    kept = head(text, _FIELD_TOKENS)
    return text if kept == text else f"{kept}…"


def _encode(value: object) -> str:
    return json.encode(value).decode()


def _tokens(value: object) -> int:
    return estimate_tokens(_encode(value))


def _reply(workspace: Workspace, value: object, *, notice: str = "", more: str = "") -> CallToolResult:
    """Some clients show the model only the text, and others only the structured form: both say everything."""
    data = to_builtins(value)
    remarks = {"notice": notice, "more": more, "warnings": warning_line(workspace)}
    remarks = {name: text for name, text in remarks.items() if text}
    blocks: list[ContentBlock] = [TextContent(type="text", text=_encode(data))]
    if remarks:
        blocks.append(TextContent(type="text", text=" ".join(remarks.values())))
    structured = data if isinstance(data, dict) else {"result": data}
    return CallToolResult(content=blocks, structured_content=structured | remarks)


WRITING = (create_note, import_conversation)
READING = (search_notes, list_recent_notes, list_tags, read_note)

"""One chat: its document or transcript, its window, and what the window's database adds."""

import os
from collections.abc import Iterator
from typing import Any

import apsw

from backtrail.errors import SourceError
from backtrail.sources.agents.vscode.document import load_document
from backtrail.sources.agents.vscode.requests import Exchange, missing_field, shown_requests
from backtrail.sources.agents.vscode.storage import Chat
from backtrail.sources.agents.vscode.tools import todo_items
from backtrail.sources.agents.vscode.transcript import transcript_events
from backtrail.sources.base import Reading, Ref
from backtrail.sources.events import Event, Facts, Title, TodoList
from backtrail.sources.readers.editors.places import parse_uri
from backtrail.sources.readers.editors.state import STATE_FILE, item
from backtrail.sources.readers.editors.workspaces import Window, edited_paths, stored_window
from backtrail.sources.readers.files import watch
from backtrail.sources.readers.sqlite import database_exists, query_when_changed
from backtrail.sources.readers.values import context_metadata, mapping, moment, text

Json = dict[str, Any]

_PLACEHOLDER_TITLE = "New Chat"


def session_events(ref: Ref, reading: Reading) -> Iterator[Event]:
    chat: Chat = ref.hint
    document = load_document(chat.document, reading) if chat.document else {}
    requests = shown_requests(document)
    events = [
        event
        for index, request in enumerate(requests)
        for event in Exchange(request, f"{ref.id}/{index}").events()
    ]
    if document and (missing := missing_field(document)):
        reading.skip(f"with no {missing}")
    if not document.get("requests") and chat.transcript:
        events = list(transcript_events(chat.transcript, reading))
    directory = parse_uri(document.get("workingDirectory"))
    if window := Window(directory) if directory else stored_window(chat.storage):
        yield window.facts(edited_paths(events))
    yield Facts(
        created_at=moment(document.get("creationDate")),
        updated_at=moment(document.get("lastMessageDate")),
        metadata=_metadata(document, requests),
    )
    title = text(document.get("customTitle")) or text(document.get("computedTitle"))
    if events:
        index, todo_lists = _window_state(chat.storage, reading)
        title = title or text(mapping(index.get(ref.id)).get("title"))
        yield TodoList(todo_items(todo_lists.get(ref.id)))  # any list in the chat itself replaces this
    yield Title("" if title == _PLACEHOLDER_TITLE else title)
    yield from events


def _metadata(document: Json, requests: list[Json]) -> Json:
    selected = mapping(mapping(document.get("inputState")).get("selectedModel"))
    model = next(filter(None, (text(request.get("modelId")) for request in reversed(requests))), "")
    metadata: Json = {"model": model} if model else {}
    if document.get("hasPendingEdits") is True:
        metadata["pending_edits"] = True
    if model in ("", selected.get("identifier")):
        used = next(filter(None, map(_prompt_tokens, reversed(requests))), None)
        metadata |= context_metadata(used, mapping(selected.get("metadata")).get("maxInputTokens"))
    return metadata


def _prompt_tokens(request: Json) -> Any:
    result = mapping(request.get("result"))
    places = (request, mapping(result.get("metadata")), mapping(result.get("usage")))
    return next(filter(None, (place.get("promptTokens") for place in places)), None)


def _window_state(storage: str, reading: Reading) -> tuple[Json, Json]:
    """Titles and todo lists by chat. They only fill gaps, so the chat is read without them if need be."""
    database = os.path.join(storage, STATE_FILE)
    try:
        return query_when_changed(database, _select_state) if database_exists(database) else ({}, {})
    except SourceError:
        reading.skip(f"in a locked or unreadable {STATE_FILE}")
        watch(reading, database)
        return {}, {}


def _select_state(connection: apsw.Connection) -> tuple[Json, Json]:
    index = mapping(mapping(item(connection, "chat.ChatSessionStore.index")).get("entries"))
    return index, mapping(item(connection, "memento/chat-todo-list"))

"""One CLI session, from its store, its `meta.json` and its transcript."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import apsw

from backtrail.sources.agents.cursor_cli.conversation import Conversation, with_earlier
from backtrail.sources.agents.cursor_cli.directory import find_directory, recorded_facts
from backtrail.sources.agents.cursor_cli.store import Blobs
from backtrail.sources.base import Reading, Ref, Root
from backtrail.sources.events import Event, Facts, Prompt, Title
from backtrail.sources.readers.cursor_common.layout import STORE_FILE
from backtrail.sources.readers.cursor_common.transcript import transcript_events
from backtrail.sources.readers.editors.places import file_path
from backtrail.sources.readers.sqlite import query_database
from backtrail.sources.readers.values import mapping, moment, text

_PLACEHOLDER_TITLE = "New Agent"


class Stored(NamedTuple):
    """`turns` is filled only when `events` do not go back to the start."""

    meta: dict[str, Any]
    events: list[Event]
    is_whole: bool
    turns: list[Event]
    work_items: list[Event]
    folders: list[str]
    context: dict[str, float]
    reading: Reading


def session_events(root: Root, ref: Ref, reading: Reading) -> Iterator[Event]:
    session, mirror = ref.hint
    if os.path.basename(session) != ref.id:  # a subagent that has only a transcript, and its parent's folder
        events = list(transcript_events(mirror.path, ref.id, reading))
        yield Facts(cwd=find_directory(root, session, [], mirror, events), parent_id=mirror.parent_id)
        yield from events
        return
    recorded = recorded_facts(session)
    stored = query_database(ref.path, select_session) if ref.path.endswith(STORE_FILE) else _nothing_stored()
    reading.skipped.update(stored.reading.skipped)
    events = stored.events
    if not stored.is_whole:
        mirrored = list(transcript_events(mirror.path, ref.id, reading)) if mirror else []
        events = with_earlier(events, max(mirrored, stored.turns, key=count_prompts))
    if not events and (stored.meta.get("latestRootBlobId") or recorded.get("hasConversation")):
        reading.skip("whose messages cannot be found")
    parent_id = text(mapping(stored.meta.get("subagentInfo")).get("parentAgentId")) or (
        mirror and mirror.parent_id
    )
    model = text(stored.meta.get("lastUsedModel"))
    yield Facts(
        cwd=find_directory(root, session, stored.folders, mirror, events),
        created_at=moment(recorded.get("createdAtMs")) or moment(stored.meta.get("createdAt")),
        updated_at=moment(recorded.get("updatedAtMs")) or ref.modified,
        kind="subagent" if recorded.get("isSubagent") is True else None,
        parent_id=parent_id,
        metadata={"model": model} if model else {},
    )
    for title in (text(stored.meta.get("name")), text(recorded.get("title"))):
        yield Title("" if title == _PLACEHOLDER_TITLE else title)
    yield from events
    yield from stored.work_items
    yield Facts(metadata=dict(stored.context))


def select_session(connection: apsw.Connection) -> Stored:
    reading = Reading()
    if not connection.execute("SELECT count(*) FROM sqlite_schema").get:  # only just created
        return _nothing_stored()
    blobs = Blobs(connection, reading)
    conversation = Conversation(blobs.messages(), reading)
    is_whole = count_prompts(conversation.events) > 0 and not (blobs.is_compacted or conversation.has_summary)
    return Stored(
        meta=blobs.meta,
        events=conversation.events,
        is_whole=is_whole,
        turns=[] if is_whole else list(blobs.turns()),
        work_items=list(blobs.work_items()),
        folders=[*map(file_path, blobs.workspace_uris()), conversation.stated_folder],
        context=blobs.context(),
        reading=reading,
    )


def count_prompts(events: list[Event]) -> int:
    return sum(isinstance(event, Prompt) for event in events)


def _nothing_stored() -> Stored:
    return Stored({}, [], False, [], [], [], {}, Reading())

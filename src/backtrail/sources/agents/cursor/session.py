"""One conversation, from its rows, its header, its plan and its transcript."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import apsw

from backtrail.errors import SourceError
from backtrail.sources.agents.cursor import rows, subagents
from backtrail.sources.agents.cursor.bubbles import Bubbles
from backtrail.sources.agents.cursor.plan_files import PlanFile, PlanFiles
from backtrail.sources.agents.cursor.plans import merge_todos, read_plan
from backtrail.sources.agents.cursor.project import project_facts
from backtrail.sources.agents.cursor.rows import Json
from backtrail.sources.agents.cursor.scan import Found, global_database
from backtrail.sources.base import Reading, Ref, Root
from backtrail.sources.events import Event, Facts, Plan, Title, TodoList
from backtrail.sources.readers.cursor_common.transcript import transcript_events
from backtrail.sources.readers.files import watch
from backtrail.sources.readers.records import BadRecord
from backtrail.sources.readers.sqlite import query_database, query_when_changed
from backtrail.sources.readers.values import context_metadata, mapping, moment, text, todos


def session_events(root: Root, user_folders: list[Path], ref: Ref, reading: Reading) -> Iterator[Event]:
    found: Found = ref.hint
    is_global = found.user is not None and ref.path == global_database(found.user)
    if is_global:
        composer, bubbles = query_database(ref.path, partial(_select, ref.id, found.header))
    else:
        composer, bubbles = found.header, Bubbles(None, ref.id, found.header)
    events = bubbles.events
    if (
        found.mirror
        and not bubbles.whole
        and (mirrored := list(transcript_events(found.mirror.path, ref.id, reading)))
    ):
        events = mirrored
    else:
        reading.skipped.update(bubbles.reading.skipped)
    is_marked = subagents.is_marked(ref.id, composer)
    parent = subagents.stated_parent(composer) or (found.mirror and found.mirror.parent_id)
    if is_global and not parent:
        parent = subagents.listing_parent(ref.path, found.database_state, ref.id, search_all=is_marked)
    yield project_facts(found, composer, events, user_folders, reading)
    yield Facts(
        created_at=moment(composer.get("createdAt")),
        updated_at=max(rows.last_activity(composer), rows.last_activity(found.header)) or None,
        kind="subagent" if is_marked else None,
        parent_id=parent,
        archived=bool(composer.get("isArchived")),
        metadata=_metadata(composer),
    )
    yield Title(name := text(composer.get("name")))
    yield from events
    plan = found.plan
    if (
        plan is None and is_global and name != text(found.header.get("name"))
    ):  # the scan did not know its name
        plan = PlanFiles(root, query_when_changed(ref.path, rows.plan_registry)).find(ref.id, name)
    yield from _work_items(composer, plan, events, reading)


def _select(conversation: str, header: Json, connection: apsw.Connection) -> tuple[Json, Bubbles]:
    problem = None
    try:
        saved = rows.record(connection, f"composerData:{conversation}") or {}
    except BadRecord as error:
        saved, problem = {}, str(error)
    # The lists are saved later than the row, but only they learn that a closed chat was archived or renamed.
    composer = header | {name: value for name, value in saved.items() if value not in (None, "")}
    if rows.last_activity(header) >= rows.last_activity(saved) and header.get("name"):
        composer["name"] = header["name"]
    composer["isArchived"] = header.get("isArchived") or saved.get("isArchived")
    bubbles = Bubbles(connection, conversation, composer)
    if saved and composer.get("name") and not any(name in saved for name in rows.MESSAGE_LISTS):
        problem = "with no `fullConversationHeadersOnly`"
    if problem:
        bubbles.reading.skip(problem)
    return composer, bubbles


def _metadata(composer: Json) -> Json:
    named = {
        "model": mapping(composer.get("modelConfig")).get("modelName"),
        "mode": composer.get("unifiedMode"),
    }
    usage = context_metadata(composer.get("contextUsagePercent")) or context_metadata(
        composer.get("contextTokensUsed"), composer.get("contextTokenLimit")
    )
    return {**{name: value for name, value in named.items() if text(value)}, **usage}


def _work_items(
    composer: Json, plan: PlanFile | None, events: list[Event], reading: Reading
) -> Iterator[Event]:
    from_calls = next((event.todos for event in reversed(events) if isinstance(event, TodoList)), [])
    current = todos(composer["todos"], "content") if "todos" in composer else from_calls
    if plan:
        watch(reading, plan.path)
        try:
            document = read_plan(plan.path, reading)
        except SourceError:
            reading.skip("in a plan file that is unreadable or too large")
        else:
            yield Plan(document.body)
            current = merge_todos(current, document.todos) if plan.is_own else current
    yield TodoList(current)

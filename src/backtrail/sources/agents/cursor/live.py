"""Conversations that were waiting or working when Cursor last saved them."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import apsw

from backtrail.base.log import log_ignored
from backtrail.errors import SourceError
from backtrail.sources.agents.cursor import rows, subagents
from backtrail.sources.agents.cursor.bubbles import is_generating
from backtrail.sources.agents.cursor.rows import Json
from backtrail.sources.agents.cursor.scan import global_database, recent_conversations, workspace_lists
from backtrail.sources.base import LiveSignal
from backtrail.sources.readers.editors.flags import LONGEST_LIFE, Flag, FlagJudge
from backtrail.sources.readers.records import BadRecord
from backtrail.sources.readers.sqlite import last_written, query_database, query_when_changed
from backtrail.sources.readers.values import mappings, moment, text

_PROCESS_NAME = r"cursor(?: helper.*|\.exe)?"
# A conversation that is in no list yet is among the last saved.
_LAST_SAVED = 8
_FIELDS = ("hasBlockingPendingActions", "hasPendingPlan", "unfinishedRunAt", "generatingBubbleIds", "todos")


def running_conversations(user_folders: list[Path]) -> Iterator[LiveSignal]:
    judge, oldest = FlagJudge(_PROCESS_NAME), time.time() - LONGEST_LIFE
    for user in user_folders:
        if last_written(database := global_database(user)) < oldest:
            continue
        try:
            headers = query_when_changed(database, rows.global_headers)
            recent = query_database(database, partial(_select_recent, headers=headers))
        except SourceError:
            log_ignored()
            continue  # the refresh reports it
        older_lists = workspace_lists(user, lambda _: None, since=oldest)
        for conversation, flags in recent.items():
            header = older_lists.get(conversation, ("", {}))[1]
            if found := _flag(header | flags):
                raised = max(flags["active"], rows.last_activity(header))
                if signal := judge.signal(flags["shown_as"], found[0], raised, reason=found[1]):
                    yield signal


def _flag(flags: Json) -> tuple[Flag, str | None] | None:
    if flags.get("hasBlockingPendingActions"):
        return "waiting", "approval or answer"
    if is_generating(flags):
        return "working", None
    # The flag can stay set after the plan was carried out.
    has_begun = any(todo.get("status") not in (None, "pending") for todo in mappings(flags.get("todos")))
    return ("waiting", "plan approval") if flags.get("hasPendingPlan") and not has_begun else None


def _select_recent(connection: apsw.Connection, headers: dict[str, Json]) -> dict[str, Json]:
    recent: dict[str, Json] = {}
    parents: dict[str, str] = {}
    for key in dict.fromkeys([*recent_conversations(headers), *rows.last_saved(connection, _LAST_SAVED)]):
        header, saved = headers.get(key, {}), rows.composer(connection, key)
        composer = (
            saved | header if rows.last_activity(header) >= rows.last_activity(saved) else header | saved
        )
        parents |= dict.fromkeys(subagents.children(composer), key)
        if parent := subagents.stated_parent(composer):
            parents[key] = parent
        if saved and not composer.get("isArchived"):
            times = (
                rows.last_activity(composer),
                moment(composer.get("unfinishedRunAt")),
                _last_message(connection, key, saved),
            )
            recent[key] = {name: composer[name] for name in _FIELDS if name in composer}
            recent[key]["active"] = max(at or 0 for at in times)
    # What a subagent waits for is on screen in its parent.
    return {key: flags | {"shown_as": parents.get(key, key)} for key, flags in recent.items()}


def _last_message(connection: apsw.Connection, conversation: str, composer: Json) -> float | None:
    for header in mappings(composer.get("fullConversationHeadersOnly"))[-1:]:
        try:
            bubble = rows.record(connection, f"bubbleId:{conversation}:{text(header.get('bubbleId'))}")
        except BadRecord:
            return None
        return moment((bubble or {}).get("createdAt"))
    return None

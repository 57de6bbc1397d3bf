"""A replayed Gemini CLI chat as events."""

import os
import re
from collections import deque
from collections.abc import Iterator

from backtrail.base.regexes import regex
from backtrail.sources.agents.gemini import Chat
from backtrail.sources.agents.gemini.journal import Journal, Json, is_cancellation, is_placeholder, records
from backtrail.sources.agents.gemini.projects import project_folder
from backtrail.sources.base import Reading, Root
from backtrail.sources.events import Command, Event, Facts, Prompt, Reply, Title, TodoList, TurnEnded
from backtrail.sources.readers.branches import withdrawn
from backtrail.sources.readers.changes import named_path
from backtrail.sources.readers.files import read_side_json
from backtrail.sources.readers.genai import KINDS, outcome_events, spoken_parts, tool_result
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import call_events, failure
from backtrail.sources.readers.values import mapping, mappings, moment, nested, text, todos
from backtrail.sources.readers.wrappers import Wrappers

_INJECTED = Wrappers(("session_context", "hook_context", "state_snapshot"))
_SHELL_LINE = regex(r"I ran the following shell command:\s*(?:```\w*\n(.*?)\n```)?", re.DOTALL)
_SLASH_COMMAND = regex(r"/[\w:.-]+(?:\s|\Z)")
_CLIENTS_WORDS = (
    "System: Please continue.",
    "Here is the user's editor context",
    "Here is a summary of changes in",
)
_TOKEN_FIELDS = ("input+tool", "output+thoughts", "cached")
_SETTLED = ("success", "error", "cancelled")


def session_events(session_id: str, chat: Chat, root: Root, reading: Reading) -> Iterator[Event]:
    journal = Journal(reading)
    for path in chat.paths:
        for record in records(path, reading):
            journal.apply(record)
    header = journal.header
    is_subagent = bool(chat.parent_id) or header.get("kind") == "subagent"
    yield Facts(
        cwd=project_folder(chat.project, journal, root),
        created_at=moment(header.get("startTime")),
        parent_id=chat.parent_id,
        kind="subagent" if is_subagent else None,
    )
    if not is_subagent:  # a subagent's `summary` is its result
        yield Title(text(header.get("summary")))
    commands = deque(_slash_commands(chat.project, session_id))
    for key, message in journal.messages.items():
        at = moment(message.get("timestamp"))
        while commands and (commands[0].at or 0) <= (at or 0):
            yield commands.popleft()
        if key not in journal.copies:
            events = _message_events(message, at, key)
            yield from withdrawn(events) if key in journal.undone else events


def _slash_commands(project: str, session_id: str) -> Iterator[Command]:
    """Only the log of typed input has them."""
    for entry in mappings(read_side_json(os.path.join(project, "logs.json"))):
        if entry.get("sessionId") == session_id and _SLASH_COMMAND.match(text(entry.get("message"))):
            yield Command(entry["message"], moment(entry.get("timestamp")))


def _message_events(message: Json, at: float | None, key: str) -> Iterator[Event]:
    kind, said = message.get("type"), "".join(message["content"])
    if kind == "user":
        yield from _typed(spoken_parts(message.get("displayContent")) or message["content"], at, key)
    elif kind == "gemini" and not is_placeholder(message):
        yield from _reply(message, said, at, key)
    elif kind == "error":
        yield failure(said, at)
    elif is_cancellation(message):
        yield TurnEnded("interrupted", at=at)


def _typed(parts: list[str], at: float | None, key: str) -> Iterator[Event]:
    typed = []
    for index, part in enumerate(parts):
        if shell_line := _SHELL_LINE.match(part):
            yield Command(f"!{shell_line[1]}" if shell_line[1] else "", at, f"{key}/{index}")
        elif not part.startswith(_CLIENTS_WORDS):
            typed.append(_INJECTED.strip(part))
    yield Prompt("\n".join(filter(None, typed)), at, key)


def _reply(message: Json, said: str, at: float | None, key: str) -> Iterator[Event]:
    calls = mappings(message.get("toolCalls"))
    if model := text(message.get("model")):
        yield Facts(metadata={"model": model})
    yield Reply(said, at, key, final=not calls)
    yield tokens_used(key, model, at, message.get("tokens"), _TOKEN_FIELDS, cache_inside=True)
    for index, call in enumerate(calls):
        yield from _call(call, f"{key}/{index}", at)
    if any(call.get("status") == "cancelled" for call in calls):
        yield TurnEnded("interrupted")


def _call(call: Json, key: str, asked_at: float | None) -> Iterator[Event]:
    name, arguments, status = text(call.get("name")), mapping(call.get("args")), call.get("status")
    at = moment(call.get("timestamp")) or asked_at
    yield from call_events(key, name, arguments, asked_at, KINDS)
    if status not in _SETTLED:
        return
    result = tool_result(text(call.get("id")), call.get("result"), status, at, call.get("resultDisplay"))
    result.call_id = key
    yield from outcome_events(result, call.get("resultDisplay"), named_path(arguments))
    if result.ok and name == "write_todos":
        yield TodoList(todos(arguments.get("todos"), "description"))
    elif result.ok and name == "complete_task":
        yield Reply(text(nested(arguments, "result.response")) or text(arguments.get("result")), at, key)
        yield TurnEnded()

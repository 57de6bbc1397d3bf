"""An OpenCode session as events, from any of its layouts."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from backtrail.base.regexes import regex
from backtrail.model import ToolKind
from backtrail.sources.events import (
    Command,
    Event,
    Facts,
    FileChanged,
    Inherited,
    Prompt,
    Reply,
    Title,
    TodoList,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.branches import withdrawn
from backtrail.sources.readers.changes import requested_changes
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import call_events, failure, result_events
from backtrail.sources.readers.values import integer, mapping, mappings, moment, nested, text, todos

Json = dict[str, Any]

# The rest are reasoning, snapshots and step markers.
READ_PARTS = ("text", "tool", "compaction", "subtask")

_KINDS: dict[str, ToolKind] = {
    "bash": "shell",
    "shell": "shell",
    "edit": "edit",
    "multiedit": "edit",
    "write": "edit",
    "patch": "edit",
    "apply_patch": "edit",
    "question": "question",
    "plan_exit": "plan",
    "task": "subagent",
    "subagent": "subagent",
}
_PLACEHOLDER_TITLE = regex(r"(?:New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z(?: \(fork #\d+\))?")
_QUOTED_ARGUMENT = regex(r'"((?:[^"\\]|\\"|\\(?!"))*)"')
_TOKEN_FIELDS = ("input", "output+reasoning", "cache.read", "cache.write")
_REFUSAL = regex(
    r"(?:Error: )?The user (?:rejected permission to use this specific|declined this) tool call"
    r"(?: with the following feedback: (.*))?",
    re.DOTALL,
)
_RAN_BY_USER = "The following tool was executed by the user"


class Message(NamedTuple):
    """`info` and each of `parts` are as the client wrote them, with their `id`."""

    info: Json
    parts: list[Json]

    @property
    def at(self) -> float | None:
        return moment(nested(self.info, "time.created"))


class Conversation(NamedTuple):
    """`info` has the fields of the older layout's session file. Version 2 keeps no `todos`."""

    info: Json
    messages: list[Message]
    todos: Any
    forked_from: str | None = None


def last_copied(info: Json, messages: list[Message]) -> Message | None:
    """A fork has no link to its source, but its copied messages keep times from before it began."""
    began = moment(nested(info, "time.created")) or 0
    return next((message for message in reversed(messages) if 0 < (message.at or 0) < began), None)


def conversation_events(conversation: Conversation) -> Iterator[Event]:
    info, messages = conversation.info, conversation.messages
    yield Facts(
        cwd=text(info.get("directory")),
        created_at=moment(nested(info, "time.created")),
        parent_id=text(info.get("parentID")),
        forked_from=conversation.forked_from,
        archived=bool(nested(info, "time.archived")),
    )
    if not _PLACEHOLDER_TITLE.fullmatch(title := text(info.get("title"))):
        yield Title(title)
    kept, undone = _split_at_revert(messages, mapping(info.get("revert")))
    yield from _events(kept, last_copied(info, kept))
    yield from withdrawn(_events(undone, None))
    if conversation.todos is not None:
        yield TodoList(todos(conversation.todos, "content"))


def _split_at_revert(messages: list[Message], revert: Json) -> tuple[list[Message], list[Message]]:
    """`/undo` leaves the messages in place until the next prompt, so that `/redo` can bring them back."""
    for index, (info, parts) in enumerate(messages):
        if revert and info.get("id") == revert.get("messageID"):
            cut = next((i for i, part in enumerate(parts) if part.get("id") == revert.get("partID")), 0)
            first = [Message(info, parts[:cut])] if cut else []
            return [*messages[:index], *first], [Message(info, parts[cut:]), *messages[index + 1 :]]
    return messages, []


def _events(messages: list[Message], last_inherited: Message | None) -> Iterator[Event]:
    is_shell_line = False
    for message in messages:
        if message.info.get("role") == "user":
            is_shell_line = any(p.get("synthetic") and p.get("text") == _RAN_BY_USER for p in message.parts)
            yield from _user(message)
        elif is_shell_line:
            is_shell_line = False
            for part in message.parts:
                if command := text(nested(part, "state.input.command")):
                    yield Command(f"!{command}", message.at, part["id"])
        elif message.info.get("role") == "assistant":
            yield from _assistant(message)
        else:
            yield from _notice(message)
        info = message.info
        if "tokens" in info:
            yield tokens_used(info["id"], info.get("modelID"), message.at, info["tokens"], _TOKEN_FIELDS)
        if message is last_inherited:
            yield Inherited()


def _spoken(part: Json) -> str:
    is_spoken = part.get("type") == "text" and not part.get("synthetic") and not part.get("ignored")
    return text(part.get("text")).strip() if is_spoken else ""


def _user(message: Message) -> Iterator[Event]:
    said = "\n\n".join(filter(None, map(_spoken, message.parts)))
    # `opencode run "two words"` stores its argument with quotes around it.
    if (quoted := _QUOTED_ARGUMENT.fullmatch(said)) and " " in said:
        said = quoted[1].replace('\\"', '"')
    yield Prompt(said, message.at, message.info["id"])
    for part in message.parts:
        if part.get("type") == "compaction" and not part.get("auto"):
            yield Command("/compact", message.at, part["id"])
        elif part.get("type") == "subtask" and (command := text(part.get("command"))):
            yield Command(f"/{command}", message.at, part["id"])


def _notice(message: Message) -> Iterator[Event]:
    """Version 2's other kinds of message."""
    info, kind = message.info, message.info.get("role")
    if kind == "shell":
        yield Command(f"!{text(info.get('command'))}", message.at, info["id"])
    elif kind == "compaction" and info.get("reason") == "manual":
        yield Command("/compact", message.at, info["id"])
    elif kind == "idle" and info.get("outcome") == "interrupted":
        yield TurnEnded("interrupted", at=message.at)
    elif kind == "idle" and info.get("outcome") == "succeeded":
        yield TurnEnded()


def _assistant(message: Message) -> Iterator[Event]:
    info = message.info
    ended_at, error = moment(nested(info, "time.completed")), mapping(info.get("error"))
    if info.get("summary") is not True:
        has_calls = any(part.get("type") == "tool" for part in message.parts)
        finish = info.get("finish")
        is_final = ended_at is not None and (
            finish in ("stop", "length") or not (has_calls or finish == "tool-calls")
        )
        if model := text(info.get("modelID")):
            yield Facts(metadata={"model": model})
        for part in message.parts:
            if part.get("type") == "tool":
                yield from _call(part, message.at)
            elif said := _spoken(part):
                yield Reply(
                    said, moment(nested(part, "time.start")) or message.at, part["id"], final=is_final
                )
        if is_final and not error:
            yield TurnEnded()
    if error.get("name") == "MessageAbortedError" or error.get("type") == "aborted":
        yield TurnEnded("interrupted", at=ended_at)
    elif error:
        detail = text(nested(error, "data.message")) or text(error.get("message")) or text(error.get("name"))
        code = nested(error, "data.statusCode") or error.get("status") or error.get("type")
        yield failure(detail, ended_at or message.at, code)


def _call(part: Json, asked_at: float | None) -> Iterator[Event]:
    state, name = mapping(part.get("state")), text(part.get("tool"))
    started = moment(nested(state, "time.start")) or asked_at
    yield from call_events(part["id"], name, state.get("input"), started, _KINDS)
    if name == "todowrite" and state.get("status") == "completed":
        yield TodoList(todos(nested(state, "input.todos"), "content"))
    if state.get("status") in ("completed", "error"):
        metadata = mapping(state.get("metadata"))
        # A command that was stopped is `completed` too, with a null `exit`.
        ok = state["status"] == "completed" and integer(metadata.get("exit", 0)) == 0
        output = text(state.get("output")) or text(state.get("error"))
        changes = list(_changes(state)) if _KINDS.get(name) == "edit" else []
        result = ToolResult(part["id"], ok, output, moment(nested(state, "time.end")))
        yield from result_events(result, _REFUSAL, changes)


def _changes(state: Json) -> Iterator[FileChanged]:
    """`write` records no diff. The others record one, or one for each file."""
    metadata, requested = mapping(state.get("metadata")), requested_changes("", state.get("input"))
    files = mappings(metadata.get("files"))
    only_path = requested[0].path if len({change.path for change in requested}) == 1 else ""
    if not files and only_path and text(metadata.get("diff")):
        files = [{"patch": metadata["diff"]}]
    for file in files:
        # Version 2's `file` is relative to the repository, which need not be the session's folder.
        named = (change.path for change in requested if change.path.endswith(text(file.get("file"))))
        path = text(file.get("filePath")) or next(named, "") or only_path or text(file.get("file"))
        patch, moved_to = text(file.get("patch")) or text(file.get("diff")), text(file.get("movePath"))
        yield FileChanged("", moved_to or path, patch, moved_from=path if moved_to else None)

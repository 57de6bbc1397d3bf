"""A task's `ui_messages.json`, which is the chat as the extension shows it, as events."""

import re
from collections.abc import Iterator

from backtrail.base.regexes import regex
from backtrail.model import ToolKind
from backtrail.sources.agents.cline_tasks.evidence import Evidence
from backtrail.sources.events import (
    Event,
    Facts,
    FileChanged,
    Prompt,
    Reply,
    TodoList,
    ToolCall,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.changes import requested_changes
from backtrail.sources.readers.documents import Json
from backtrail.sources.readers.patches import patch_changes
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.tokens import token_count, tokens_used
from backtrail.sources.readers.tool_calls import failure, refusal_events
from backtrail.sources.readers.values import (
    checklist,
    integer,
    mapping,
    mappings,
    moment,
    nested,
    text,
    todos,
)

_EDITS = (
    "editedExistingFile",
    "newFileCreated",
    "fileDeleted",
    "appliedDiff",
    "insertContent",
    "searchAndReplace",
)
_TOKEN_FIELDS = ("tokensIn", "tokensOut", "cacheReads", "cacheWrites")
_PASSING_REPLIES = ("text", "act_mode_respond")
_FINAL_REPLIES = ("completion_result", "plan_mode_respond")
# These come between a call and the request that takes its result to the model.
_BESIDE_A_CALL = ("checkpoint_created", "checkpoint_saved", "task_progress", "user_feedback")
_HUNK = regex(r"^@@ -\d+(?:,\d+)? \+\d+", re.MULTILINE)


class Chat:
    """A call has no result of its own: it succeeded if the task went on with no error or refusal."""

    def __init__(self, task_id: str, evidence: Evidence, model: str) -> None:
        self._id, self._evidence, self._model = task_id, evidence, model
        self._result: ToolResult | None = None

    def events(self, messages: list[Json]) -> Iterator[Event]:
        for index, message in enumerate(messages):
            kind, said = text(message.get("say")) or text(message.get("ask")), text(message.get("text"))
            self._model = text(nested(message, "modelInfo.modelId")) or self._model
            if self._result and kind == "command_output":
                self._result.output += said.removesuffix("\n") + "\n" if said else ""
            elif self._result and kind in ("diff_error", "error"):
                self._result.ok, self._result.output = False, self._result.output + said
            else:
                if kind not in _BESIDE_A_CALL:
                    yield from self._close_call(went_on=kind != "resume_task")
                # Roo's first prompt looks like a reply.
                yield from self._message(message, "task" if index == 0 and kind == "text" else kind, said)
        yield from self._close_call(went_on=False)
        if self._model:
            yield Facts(metadata={"model": self._model})

    def _close_call(self, *, went_on: bool) -> Iterator[Event]:
        result, self._result = self._result, None
        if result and (went_on or result.output):
            yield result

    def _message(self, message: Json, kind: str, said: str) -> Iterator[Event]:
        key, at = f"{self._id}/{message.get('ts')}/{kind}", moment(message.get("ts"))
        fields = mapping(decode_embedded(said)) if said.startswith("{") else {}
        if kind in ("task", "user_feedback"):
            yield Prompt(said, at, key)
        elif kind in (*_PASSING_REPLIES, *_FINAL_REPLIES):
            is_final = kind in _FINAL_REPLIES and not message.get("partial")
            wording = text(fields.get("response")) if kind.endswith("_respond") and fields else said
            yield Reply(wording.removesuffix("HAS_CHANGES"), at, key, final=is_final)
            if is_final:
                yield TurnEnded()
            yield Prompt(text(fields.get("selected")), at, key)  # an option that the person clicked
        elif kind == "followup":
            yield ToolCall(key, "ask_followup_question", "question", text(fields.get("question")) or said, at)
            self._result = ToolResult(key, True, text(fields.get("selected")))
        elif kind == "task_progress":
            yield TodoList(checklist(said))
        elif fields.get("tool") == "updateTodoList":
            yield TodoList(todos(fields.get("todos"), "content"))
        elif kind in ("command", "tool", "use_mcp_server") and not message.get("partial"):
            yield (call := _call(kind, key, said, fields, at))
            if integer(message.get("ts")) in self._evidence.refused:
                yield from refusal_events(key, at=at)
            else:
                self._result = ToolResult(key, self._outcome(call))
        elif kind == "api_req_started":
            yield from self._request(key, fields, at)
        elif kind == "api_req_failed":
            yield failure(text(fields.get("message")) or said, at)

    def _outcome(self, call: ToolCall) -> bool | None:
        if call.kind == "shell":
            return None  # its exit code is not recorded
        edited = self._evidence.edited
        if call.kind == "edit" and edited is not None and call.name != "fileDeleted":
            return True if edited.intersection(call.paths) else None
        return True

    def _request(self, key: str, fields: Json, at: float | None) -> Iterator[Event]:
        # Cline, whose ids are numbers, keeps the provider's own counts: Anthropic's leave the cache out.
        is_anthropic = "claude" in self._model or token_count(fields, "cacheWrites") > 0
        could_hold_cache = token_count(fields, "tokensIn") >= token_count(fields, "cacheReads+cacheWrites")
        is_inside = could_hold_cache and not (self._id.isdecimal() and is_anthropic)
        yield tokens_used(key, self._model, at, fields, _TOKEN_FIELDS, cache_inside=is_inside)
        if fields.get("cancelReason") == "user_cancelled":
            yield TurnEnded("interrupted", at=at)
        elif fields.get("cancelReason"):
            yield failure(text(fields.get("streamingFailedMessage")), at)


def _call(kind: str, key: str, said: str, fields: Json, at: float | None) -> ToolCall:
    name = text(fields.get("tool"))
    if kind == "command":
        return ToolCall(key, "execute_command", "shell", said.removesuffix("REQ_APP"), at)
    if kind == "use_mcp_server":
        name = f"{text(fields.get('serverName'))}/{text(fields.get('toolName'))}"
        return ToolCall(key, name, "other", text(fields.get("arguments")) or text(fields.get("uri")), at)
    if name in _EDITS:
        files = mappings(fields.get("batchDiffs")) or [fields]
        paths = tuple(text(file.get("path")) for file in files)
        changes = tuple(change for file in files for change in _changes(key, name, file))
        return ToolCall(key, name, "edit", ", ".join(paths), at, paths, changes)
    tool_kind: ToolKind = "subagent" if name == "newTask" else "other"
    return ToolCall(
        key, name or "tool", tool_kind, text(fields.get("path")) or text(fields.get("content")), at
    )


def _changes(key: str, tool: str, file: Json) -> tuple[FileChanged, ...]:
    """By the extension and its release: a unified diff, a patch, blocks to replace, or the whole file."""
    path, content, diff = text(file.get("path")), text(file.get("content")), text(file.get("diff"))
    if tool == "fileDeleted":
        return (FileChanged(key, path, before=""),)
    if tool == "newFileCreated" and "diffStats" not in file and not content.startswith("*** "):
        return (FileChanged(key, path, after=content),)
    if unified := next(filter(_HUNK.search, (content, diff)), None):
        return (FileChanged(key, path, unified),)
    if content.startswith("*** ") and (patched := patch_changes(key, content)):
        return patched
    blocks = "\n".join(text(each.get("content")) for each in mappings(file.get("diffs")))
    return requested_changes(key, {"diff": blocks or diff or content}, path)

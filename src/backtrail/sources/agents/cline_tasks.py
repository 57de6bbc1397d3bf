"""The task folders of the Cline, Roo Code and Kilo Code extensions, in an editor's global storage."""

import os
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from backtrail.base.log import log_ignored
from backtrail.errors import SourceError
from backtrail.model import Check, ToolKind
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event, Facts, Prompt, Reply, TodoList, ToolCall, ToolResult, TurnEnded
from backtrail.sources.readers.changes import requested_changes
from backtrail.sources.readers.documents import Json, read_document
from backtrail.sources.readers.editors.folders import distinct_folders, user_folders
from backtrail.sources.readers.files import entries, file_ref, fingerprint, read_side_json
from backtrail.sources.readers.format_checks import ExpectedFields, check_files
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.settings_files import folder_setting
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
from backtrail.sources.registry import TASK_EDITORS, TASK_EXTENSIONS

_EXPECTED_FIELDS = (
    ExpectedFields("type", "say", ("say", "ts", "text"), is_usual=True),
    ExpectedFields("type", "ask", ("ask", "ts")),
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
_DENIALS = ("The user denied this operation", '"status":"denied"', '\\"status\\":\\"denied\\"')
_REPLIES = ("text", "completion_result", "plan_mode_respond")
# These come between a call and the request that takes its result to the model.
_BESIDE_A_CALL = ("checkpoint_created", "checkpoint_saved", "task_progress", "resume_task", "user_feedback")


class ClineTasks(Source):
    name = "cline-tasks"
    label = "Cline, Roo, Kilo"

    def folders(self) -> list[Path]:
        root = self.root
        if root.folder and os.path.isdir(root.folder / "tasks"):
            return [root.folder / "tasks"]
        users = user_folders(root, TASK_EDITORS, [root.home / ".vscode-server/data/User"])
        usual, *others = (
            user / "globalStorage" / extension for user in users for extension in TASK_EXTENSIONS
        )
        if not root.folder:
            others.append(
                root.variable("CLINE_DATA_DIR") or root.agent_folder("CLINE_DIR", ".cline") / "data"
            )
            others.append(root.home / ".vscode-mock/global-storage")
        others += filter(None, (_custom_storage(user, root.home) for user in users))
        return distinct_folders(
            [usual / "tasks", *filter(os.path.isdir, (each / "tasks" for each in others))]
        )

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for folder in self.folders():
            listed = fingerprint(folder.parent / "state/taskHistory.json") != "-"
            for task in entries(folder, warn):
                sides = (
                    os.path.join(task.path, name) for name in ("history_item.json", "task_metadata.json")
                )
                path, extra = os.path.join(task.path, "ui_messages.json"), "".join(map(fingerprint, sides))
                if task.is_dir() and (ref := file_ref(task.name, path, warn, extra=f"{extra}{listed}")):
                    yield ref

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        folder = Path(ref.path).parent
        history = folder.parents[1] / "state/taskHistory.json"
        item = mapping(read_side_json(folder / "history_item.json")) or _items(
            history, fingerprint(history)
        ).get(ref.id, {})
        yield Facts(
            cwd=text(item.get("cwdOnTaskInitialization")) or text(item.get("workspace")),
            parent_id=text(item.get("parentTaskId")),
        )
        messages = _messages(ref.path, reading)
        yield from _Task(ref.id, folder, messages, text(item.get("modelId"))).events()

    def checks(self) -> Iterator[Check]:
        refs = self.scan(lambda _: None)
        return check_files(
            self.name, self.label, refs, _EXPECTED_FIELDS, lambda path: _messages(path, Reading())
        )


def _custom_storage(user: Path, home: Path) -> Path | None:
    has_roo = os.path.isdir(user / "globalStorage/rooveterinaryinc.roo-cline")
    return folder_setting(user / "settings.json", "roo-cline.customStoragePath", home) if has_roo else None


def _messages(path: str, reading: Reading) -> list[Json]:
    return read_document(path, None, {"ts", "type"}, reading).records


@lru_cache(maxsize=2)
def _items(path: Path, _signature: str) -> dict[str, Json]:
    return {text(item.get("id")): item for item in mappings(read_side_json(path))}


def _kind(message: Json) -> str:
    return text(message.get("say")) or text(message.get("ask"))


def _refused_times(folder: Path, messages: list[Json]) -> set[int]:
    """The chat does not show a refusal. The next request to the model does, in one file or the other."""
    requests = [message for message in messages if _kind(message) == "api_req_started"]
    try:
        sent = read_document(
            folder / "api_conversation_history.json", None, {"role", "content"}, Reading()
        ).records
    except SourceError:
        log_ignored()
        sent = []
    asked = [integer(each.get("ts")) or 0 for each in messages if each.get("ask") in ("tool", "command")]
    refused = set()
    for record in (*requests, *(each for each in sent if each.get("role") == "user")):
        said = str(record.get("text") or record.get("content"))
        if any(denial in said for denial in _DENIALS) and (
            place := bisect_left(asked, integer(record.get("ts")) or 0)
        ):
            refused.add(asked[place - 1])
    return refused


class _Task:
    def __init__(self, task_id: str, folder: Path, messages: list[Json], model: str) -> None:
        self._id, self._messages, self._model = task_id, messages, model
        self._refused = _refused_times(folder, messages)
        metadata = read_side_json(folder / "task_metadata.json")
        files = mappings(nested(metadata, "files_in_context"))
        self._edited = {
            text(file.get("path")) for file in files if "_edited" in text(file.get("record_source"))
        }
        self._is_tracked = bool(files)
        # Cline has the provider's own counts. Roo and Kilo always put the cache inside the input.
        self._is_cline = task_id.isdecimal()
        self._open: ToolResult | None = None

    def events(self) -> Iterator[Event]:
        for index, message in enumerate(self._messages):
            kind, said, at = _kind(message), text(message.get("text")), moment(message.get("ts"))
            self._model = text(nested(message, "modelInfo.modelId")) or self._model
            if kind == "command_output" and self._open:
                self._open.output += said if said.endswith("\n") else f"{said}\n"
            elif kind in ("diff_error", "error") and self._open:
                self._open.ok, self._open.output = False, self._open.output + said
            else:
                if kind not in _BESIDE_A_CALL and self._open:
                    yield self._open
                    self._open = None
                yield from self._message(message, "task" if index == 0 else kind, said, at)
        if self._model:
            yield Facts(metadata={"model": self._model})

    def _message(self, message: Json, kind: str, said: str, at: float | None) -> Iterator[Event]:
        key, fields = (
            f"{self._id}/{message.get('ts')}",
            mapping(decode_embedded(said) if said[:1] == "{" else None),
        )
        if kind in ("task", "user_feedback"):
            yield Prompt(said, at, key)
        elif kind in _REPLIES:
            is_final = kind != "text" and not message.get("partial")
            wording = text(fields.get("response")) if kind == "plan_mode_respond" and fields else said
            yield Reply(wording.removesuffix("HAS_CHANGES"), at, key, final=is_final)
            yield from [TurnEnded()] if is_final else []
        elif kind == "followup":
            yield ToolCall(key, "ask_followup_question", "question", text(fields.get("question")) or said, at)
            self._open = ToolResult(key, True)
        elif kind == "task_progress":
            yield TodoList(checklist(said))
        elif fields.get("tool") == "updateTodoList":
            yield TodoList(todos(fields.get("todos"), "content"))
        elif kind in ("command", "tool") and not message.get("partial"):
            yield from self._call(message, key, said, fields, at)
        elif kind in ("api_req_started", "deleted_api_reqs"):
            yield from self._request(kind, key, fields, at)
        elif kind == "api_req_failed":
            yield failure(text(fields.get("message")) or said, at)

    def _call(self, message: Json, key: str, said: str, fields: Json, at: float | None) -> Iterator[Event]:
        name, path = text(fields.get("tool")), text(fields.get("path"))
        ok: bool | None = True
        if _kind(message) == "command":
            ok = None  # its exit code is not recorded
            yield ToolCall(key, "execute_command", "shell", said.removesuffix("REQ_APP"), at)
        elif name in _EDITS:
            is_whole = name == "newFileCreated"
            change = (
                {"content": fields.get("content")}
                if is_whole
                else {"diff": fields.get("diff") or fields.get("content")}
            )
            ok = path in self._edited or name == "fileDeleted" or not self._is_tracked
            yield ToolCall(key, name, "edit", path, at, (path,), requested_changes(key, change, path))
        else:
            kind: ToolKind = "subagent" if name == "newTask" else "other"
            yield ToolCall(key, name or "tool", kind, path or text(fields.get("content"))[:500], at)
        if integer(message.get("ts")) in self._refused:
            yield from refusal_events(key, at=at)
        else:
            self._open = ToolResult(key, ok)

    def _request(self, kind: str, key: str, fields: Json, at: float | None) -> Iterator[Event]:
        cached = token_count(fields, "cacheReads+cacheWrites")
        is_apart = self._is_cline and ("claude" in self._model or token_count(fields, "cacheWrites") > 0)
        is_inside = not is_apart and token_count(fields, "tokensIn") >= cached
        if kind == "api_req_started":
            yield tokens_used(key, self._model, at, fields, _TOKEN_FIELDS, cache_inside=is_inside)
        if fields.get("cancelReason") == "user_cancelled":
            yield TurnEnded("interrupted", at=at)
        elif fields.get("cancelReason"):
            yield failure(text(fields.get("streamingFailedMessage")), at)

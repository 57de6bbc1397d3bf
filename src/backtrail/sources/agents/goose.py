"""Goose: `~/.local/share/goose/sessions`, or `$GOOSE_PATH_ROOT/data/sessions`."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar

import apsw

from backtrail.model import Session, ToolKind
from backtrail.sources.base import Reading, Ref, Warn
from backtrail.sources.database_source import DatabaseSource, Json, Listed
from backtrail.sources.events import Event, Facts, Prompt, Reply, Title, TodoList, ToolResult
from backtrail.sources.readers.files import entries, file_ref
from backtrail.sources.readers.format_checks import ExpectedFields
from backtrail.sources.readers.jsonl import read_objects
from backtrail.sources.readers.records import BROKEN, decode_embedded
from backtrail.sources.readers.sqlite import select_rows
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import CallIds, call_events, failure, result_events
from backtrail.sources.readers.values import (
    block_text,
    checklist,
    digest,
    integer,
    mapping,
    mappings,
    moment,
    nested,
    text,
)
from backtrail.sources.readers.wrappers import Wrappers
from backtrail.sources.registration import Registration

_KINDS: dict[str, ToolKind] = {
    "shell": "shell",
    "edit": "edit",
    "write": "edit",
    "text_editor": "edit",
    "delegate": "subagent",
    "subagent": "subagent",
}
_REQUEST = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_TOTALS = tuple(f"accumulated_{name}" for name in _REQUEST)
_LISTED = ("id", "name", "description", "user_set_name", "archived_at", "updated_at", *_TOTALS)
_SESSION = (
    *_LISTED,
    "working_dir",
    "session_type",
    "parent_session_id",
    "created_at",
    "extension_data",
    "model_config_json",
)
_MESSAGE = ("id", "message_id", "role", "content_json", "created_timestamp", "metadata_json")
_PLACEHOLDER_TITLES = ("CLI Session", "New Chat", "New session")
_INJECTED = Wrappers(("turn-context", "info-msg"))
_REFUSAL = re.compile(r"The user has declined to run this tool")
_REQUEST_FAILED = re.compile(r"Ran into this error: (.*?)\.?(?:\n\nPlease retry.*)?\Z", re.DOTALL)


class Goose(DatabaseSource):
    name = "goose"
    label = "Goose"
    programs = ("goose",)
    service_commands = ("mcp", "acp", "serve")
    agent_shell_id = "goose"
    has_local_ids = True
    needed: ClassVar = {
        "sessions": ("id", "working_dir", "updated_at"),
        "messages": ("id", "session_id", "role", "content_json"),
    }
    expected_fields = (ExpectedFields("role", "user", ("content", "created"), is_usual=True),)

    def folders(self) -> list[Path]:
        root = self.root
        if root.folder:
            return [root.folder / "sessions" if os.path.isdir(root.folder / "sessions") else root.folder]
        if moved := root.variable("GOOSE_PATH_ROOT"):
            return [moved / "data/sessions"]
        on_windows = root.settings_folders()["win32"] / "Block/goose/data/sessions"
        return root.data_folders(root.xdg_data() / "goose/sessions", win32=on_windows)

    def databases(self, warn: Warn) -> list[Path]:
        return [folder / "sessions.db" for folder in self.folders()]

    def public_id(self, native_id: str) -> str:
        """An id is the date and a counter, so another root's could be the same as this machine's."""
        root = self.root
        if not root.configured:
            return native_id
        return f"{native_id}@{root.host or format(digest(str(root.folder or root.home)) % 16**6, '06x')}"

    def scan(self, warn: Warn) -> Iterator[Ref]:
        refs = {ref.id: ref for ref in super().scan(warn)}
        yield from refs.values()
        # Up to 1.10 each session was a file. Those stay behind when they are moved to the database.
        for entry in (entry for folder in self.folders() for entry in entries(folder, warn)):
            session_id = self.public_id(entry.name.removesuffix(".jsonl"))
            if entry.name.endswith(".jsonl") and session_id not in refs:
                yield from filter(None, [file_ref(session_id, entry.path, warn)])

    def read(self, ref: Ref, reading: Reading) -> Iterable[Event]:
        if not ref.path.endswith(".jsonl"):
            return super().read(ref, reading)
        records = list(read_objects(ref.path, reading))
        return self.events(ref, records if records and "role" not in records[0] else [{}, *records])

    @classmethod
    def list_sessions(cls, connection: apsw.Connection) -> Iterator[Listed]:
        query = "SELECT count(*), max(id) FROM messages WHERE session_id = ?"
        for row in select_rows(connection, "sessions", _LISTED):
            number, last = connection.execute(query, (row["id"],)).get
            if number:
                yield Listed(str(row["id"]), moment(row["updated_at"]), number, (row, last))

    def records(self, connection: apsw.Connection, native_id: str, reading: Reading) -> list[Json]:
        records = select_rows(connection, "sessions", _SESSION, "WHERE id = ?", native_id)
        own = "WHERE session_id = ? ORDER BY id"
        for session in records[:1]:
            names = ("id", "created_timestamp", "model", *_REQUEST)
            session["requests"] = select_rows(connection, "usage_ledger", names, own, native_id)
        for row in select_rows(connection, "messages", _MESSAGE, own, native_id) if records else []:
            if isinstance(content := decode_embedded(row["content_json"]), list):
                message = {"id": row["message_id"], "role": row["role"], "created": row["created_timestamp"]}
                records.append(
                    message | {"content": content, "metadata": decode_embedded(row["metadata_json"])}
                )
            else:
                reading.skip(BROKEN)
        return records

    def events(self, ref: Ref, records: list[Json]) -> Iterator[Event]:
        session, *messages = records
        kind, parent = session.get("session_type"), text(session.get("parent_session_id"))
        model = text(nested(decode_embedded(session.get("model_config_json")), "model_name"))
        yield Facts(
            cwd=text(session.get("working_dir")),
            kind="subagent"
            if kind == "sub_agent"
            else "scheduled"
            if kind in ("scheduled", "hidden")
            else "main",
            parent_id=parent and self.public_id(parent),
            archived=bool(session.get("archived_at")),
            metadata={"model": model} if model else {},
        )
        if (
            title := text(session.get("name")) or text(session.get("description"))
        ) not in _PLACEHOLDER_TITLES:
            yield Title(title, by_user=bool(session.get("user_set_name")))
        ids = CallIds()
        for message in messages:
            if nested(message, "metadata.userVisible") is not False:
                yield from _message_events(message, ids)
        extensions = mapping(decode_embedded(session.get("extension_data")))
        yield TodoList(checklist(mapping(extensions.get("todo.v0")).get("content")))
        for request in (requests := mappings(session.get("requests"))):
            key, at = f"{ref.id}/{request['id']}", moment(request["created_timestamp"])
            yield tokens_used(key, request["model"], at, request, _REQUEST, cache_inside=True)
        if messages and not requests:
            yield tokens_used(
                ref.id, model, moment(messages[-1].get("created")), session, _TOTALS, cache_inside=True
            )

    def resume_argv(self, session: Session) -> list[str]:
        data = self.folders()[0].parent
        profile = self.root.env_prefix(
            session, "GOOSE_PATH_ROOT", data.parent if data.name == "data" else None
        )
        return [*profile, "goose", "session", "--resume", "--session-id", session.id.partition("@")[0]]

    def start_argv(self, prompt: str) -> list[str]:
        return ["goose", "run", "--interactive", f"--text={prompt}"]

    def registration(self) -> Registration:
        root, moved = self.root, self.root.variable("GOOSE_PATH_ROOT")
        usual = (
            root.settings_folder() / "Block/goose/config"
            if root.platform == "win32"
            else root.xdg_config() / "goose"
        )
        return Registration(
            label=self.label,
            servers_file=(moved / "config" if moved else usual) / "config.yaml",
            servers_key="extensions",
            server_fields={"name": "backtrail", "type": "stdio", "enabled": True, "timeout": 300},
            command_key="cmd",
            env_key="envs",
        )


def _message_events(message: Json, ids: CallIds) -> Iterator[Event]:
    blocks, at, key = (
        mappings(message.get("content")),
        moment(message.get("created")),
        text(message.get("id")),
    )
    said = block_text([block for block in blocks if block.get("type") == "text"])
    calls = [block for block in blocks if block.get("type") == "toolRequest"]
    if message.get("role") == "user":
        yield Prompt(_INJECTED.strip(said), at, key)
    elif failed := _REQUEST_FAILED.match(said):
        yield failure(failed[1], at)
    else:
        # The pieces of one streamed reply share its id.
        yield Reply(said, at, key and f"{key}/{digest(said)}", key, final=not calls)
    for call in calls:
        arguments = mapping(nested(call, "toolCall.value.arguments"))
        name = text(nested(call, "toolCall.value.name")).removeprefix("developer__")
        kinds = {} if arguments.get("command") == "view" and name == "text_editor" else _KINDS
        yield from call_events(ids.new(call.get("id")), name, arguments, at, kinds)
    for block in blocks:
        if block.get("type") == "toolResponse":
            yield from result_events(
                _result(ids.latest(block.get("id")), mapping(block.get("toolResult")), at), _REFUSAL
            )


def _result(call_id: str, outcome: Json, at: float | None) -> ToolResult:
    """An older `value` is the list of contents, with the output twice: for the model and for the person."""
    value = outcome.get("value")
    parts = dict.fromkeys(text(part.get("text")) for part in mappings(mapping(value).get("content", value)))
    output = "\n".join(parts) or text(outcome.get("error"))
    has_failed = nested(value, "isError") is True or integer(nested(value, "structuredContent.exit_code"))
    ok = outcome.get("status") == "success" and not has_failed and not _REFUSAL.match(output)
    return ToolResult(call_id, ok, output, at)

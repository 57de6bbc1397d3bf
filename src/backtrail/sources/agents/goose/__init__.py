"""Goose: `~/.local/share/goose/sessions`, or `$GOOSE_PATH_ROOT/data/sessions`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar

import apsw

from backtrail.model import Session, SessionKind
from backtrail.sources.agents.goose.conversation import conversation_events
from backtrail.sources.base import Reading, Ref, Warn
from backtrail.sources.database_source import DatabaseSource, Json, Listed
from backtrail.sources.events import (
    Event,
    Facts,
    Title,
    TodoList,
)
from backtrail.sources.events import Prompt as Prompt
from backtrail.sources.events import Reply as Reply
from backtrail.sources.events import ToolResult as ToolResult
from backtrail.sources.readers.files import entries, file_ref
from backtrail.sources.readers.format_checks import ExpectedFields
from backtrail.sources.readers.jsonl import read_objects
from backtrail.sources.readers.records import BROKEN, decode_embedded
from backtrail.sources.readers.sqlite import select_rows
from backtrail.sources.readers.tokens import token_count, tokens_used
from backtrail.sources.readers.tool_calls import CallIds as CallIds
from backtrail.sources.readers.tool_calls import call_events as call_events
from backtrail.sources.readers.tool_calls import failure as failure
from backtrail.sources.readers.tool_calls import result_events as result_events
from backtrail.sources.readers.values import block_text as block_text
from backtrail.sources.readers.values import (
    checklist,
    digest,
    mapping,
    mappings,
    moment,
    nested,
    text,
)
from backtrail.sources.readers.values import integer as integer
from backtrail.sources.readers.wrappers import Wrappers as Wrappers
from backtrail.sources.registration import Registration

_SESSION_KINDS: dict[str, SessionKind] = {
    "sub_agent": "subagent",
    "scheduled": "scheduled",
    "hidden": "scheduled",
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
        parent = text(session.get("parent_session_id"))
        model = text(nested(decode_embedded(session.get("model_config_json")), "model_name"))
        yield Facts(
            cwd=text(session.get("working_dir")),
            kind=_SESSION_KINDS.get(text(session.get("session_type")), "main"),
            parent_id=parent and self.public_id(parent),
            archived=bool(session.get("archived_at")),
            metadata={"model": model} if model else {},
        )
        title = text(session.get("name")) or text(session.get("description"))
        if title not in _PLACEHOLDER_TITLES:
            yield Title(title, by_user=bool(session.get("user_set_name")))
        yield from conversation_events(messages)
        extensions = mapping(decode_embedded(session.get("extension_data")))
        yield TodoList(checklist(mapping(extensions.get("todo.v0")).get("content")))
        if messages:
            yield from _tokens(session, model, messages)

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


def _tokens(session: Json, model: str, messages: list[Json]) -> Iterator[Event]:
    """The ledger's requests, and then whatever of the totals is from before there was a ledger."""
    # The id alone could be another machine's too.
    prefix = f"{session.get('id')}/{digest(repr([messages[0].get(name) for name in ('id', 'created')]))}"
    requests = mappings(session.get("requests"))
    for request in requests:
        key, at = f"{prefix}/{request['id']}", moment(request["created_timestamp"])
        yield tokens_used(key, request["model"], at, request, _REQUEST, cache_inside=True)
    rest = {
        name: token_count(session, total) - sum(token_count(request, name) for request in requests)
        for name, total in zip(_REQUEST, _TOTALS, strict=True)
    }
    at = moment(messages[0 if requests else -1].get("created"))
    yield tokens_used(prefix, model, at, rest, _REQUEST, cache_inside=True)

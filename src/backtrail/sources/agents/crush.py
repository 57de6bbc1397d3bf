"""Crush: a database in each project, listed in `~/.local/share/crush/projects.json`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import apsw

from backtrail.base.paths import recorded_path
from backtrail.base.regexes import regex
from backtrail.model import Session, ToolKind
from backtrail.sources.base import Reading, Ref, Warn
from backtrail.sources.database_source import DatabaseSource, Json, Listed
from backtrail.sources.events import (
    Event,
    Facts,
    FileChanged,
    Prompt,
    Reply,
    Title,
    TodoList,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.changes import named_path
from backtrail.sources.readers.files import read_side_json
from backtrail.sources.readers.format_checks import ExpectedFields
from backtrail.sources.readers.records import BROKEN, decode_embedded
from backtrail.sources.readers.sqlite import select_rows
from backtrail.sources.readers.tool_calls import CallIds, call_events, failure, result_events
from backtrail.sources.readers.values import block_text, mapping, mappings, moment, nested, text, todos
from backtrail.sources.registration import Registration

_KINDS: dict[str, ToolKind] = {
    "bash": "shell",
    "edit": "edit",
    "multiedit": "edit",
    "write": "edit",
    "agent": "subagent",
}
_SESSION = ("id", "parent_session_id", "title", "created_at", "updated_at", "todos")
_MESSAGE = ("id", "role", "parts", "model", "created_at", "is_summary_message")
_PLACEHOLDER_TITLES = ("New Session", "Untitled Session")
_REFUSAL = regex(r"user denied permission|permission denied\Z", re.IGNORECASE)
_ADDED_FOLDER = regex(r"\s*<cwd>[^\n]*</cwd>\Z")
_FAILED = regex(r"(?:\A|\n)(?:Exit code [1-9]\d*|Command was aborted before completion)\Z")


class Crush(DatabaseSource):
    name = "crush"
    label = "Crush"
    programs = ("crush",)
    owns_folders = False
    needed: ClassVar = {
        "sessions": ("id", "title", "updated_at"),
        "messages": ("session_id", "role", "parts", "updated_at"),
    }
    expected_fields = (
        ExpectedFields("role", "user", ("text",), is_usual=True),
        ExpectedFields("role", "tool", ("tool_result",)),
    )

    def folders(self) -> list[Path]:
        root = self.root
        if chosen := root.folder or root.variable("CRUSH_GLOBAL_DATA"):
            return [chosen]
        return root.data_folders(root.xdg_data() / "crush", win32=root.local_app_data() / "crush")

    def databases(self, warn: Warn) -> list[Path]:
        return list(self._projects(warn))

    def _projects(self, warn: Warn) -> dict[Path, str]:
        """Each database, with the folder that was worked in."""
        projects = {}
        for folder in self.folders():
            if self.root.folder and (folder / "crush.db").exists():
                projects[folder / "crush.db"] = str(folder.parent)
            listing = read_side_json(folder / "projects.json")
            if listing is None and (folder / "projects.json").exists():
                warn(f"cannot read {folder / 'projects.json'}. Start Crush in a project to write it anew.")
            for project in mappings(nested(listing, "projects")):
                path, data = text(project.get("path")), text(project.get("data_dir")) or ".crush"
                if path and "\0" not in path + data:
                    projects[self._reached(str(recorded_path(path) / data)) / "crush.db"] = path
        return projects

    def _reached(self, folder: str) -> Path:
        """A mounted home's list has the other machine's paths, such as `/home/NAME/...`."""
        if self.root.configured and not self.root.folder:
            parts = recorded_path(folder).parts
            for start in (3, 2):
                if os.path.isdir(mounted := self.root.home.joinpath(*parts[start:])):
                    return mounted
            if self.root.host:
                return self.root.home.joinpath(*parts[3:])
        return Path(folder)

    @classmethod
    def list_sessions(cls, connection: apsw.Connection) -> Iterator[Listed]:
        query = """SELECT CAST(session_id AS BLOB), count(*), total(updated_at), total(octet_length(parts))
                   FROM messages GROUP BY session_id"""
        changes = {key.decode("utf-8", "replace"): rest for key, *rest in connection.execute(query) if key}
        for row in select_rows(connection, "sessions", _SESSION):
            if messages := changes.get(row["id"]):
                yield Listed(row["id"], moment(row["updated_at"]), messages[0], (row, messages))

    def records(self, connection: apsw.Connection, native_id: str, reading: Reading) -> list[Json]:
        session = select_rows(connection, "sessions", _SESSION, "WHERE id = ?", native_id)
        messages = select_rows(
            connection, "messages", _MESSAGE, "WHERE session_id = ? ORDER BY rowid", native_id
        )
        for message in messages:
            if not isinstance(parts := decode_embedded(message.pop("parts")), list):
                reading.skip(BROKEN)
            by_type: dict[str, list[Json]] = {}
            for part in mappings(parts):
                by_type.setdefault(text(part.get("type")), []).append(mapping(part.get("data")))
            message.update(by_type | message)
        return session and session + messages

    def events(self, ref: Ref, records: list[Json]) -> Iterator[Event]:
        session, *messages = records
        yield Facts(
            cwd=self._projects(lambda _: None).get(Path(ref.path)),
            created_at=moment(session["created_at"]),
            parent_id=text(session["parent_session_id"]),
        )
        if session["title"] not in _PLACEHOLDER_TITLES:
            yield Title(text(session["title"]))
        conversation = _Conversation()
        for message in messages:
            if not message["is_summary_message"]:
                yield from conversation.events(message)
        yield TodoList(todos(decode_embedded(session["todos"]), "content"))

    def resume_argv(self, session: Session) -> list[str]:
        data = Path(session.source_path or ".crush/crush.db").parent
        is_usual = session.host or data.name == ".crush"
        return ["crush", *([] if is_usual else ["--data-dir", str(data)]), "--session", session.id]

    def registration(self) -> Registration:
        folder = self.root.variable("CRUSH_GLOBAL_CONFIG") or self.root.xdg_config() / "crush"
        return Registration(
            label=self.label,
            servers_file=folder / "crush.json",
            servers_key="mcp",
            server_fields={"type": "stdio"},
        )


class _Conversation:
    def __init__(self) -> None:
        self._ids = CallIds()
        self._paths: dict[str, str] = {}

    def events(self, message: Json) -> Iterator[Event]:
        said, at, key = block_text(message.get("text")), moment(message["created_at"]), str(message["id"])
        if message["role"] == "user":
            yield Prompt(said, at, key)
        elif message["role"] == "assistant":
            yield from self._reply(message, said, at, key)
        for result in message.get("tool_result", []):
            yield from self._result(result, at)

    def _reply(self, message: Json, said: str, at: float | None, key: str) -> Iterator[Event]:
        if model := text(message["model"]):
            yield Facts(metadata={"model": model})
        yield Reply(said, at, key, final=False)
        for call in message.get("tool_call", []):
            call_id, name = self._ids.new(call.get("id")), text(call.get("name"))
            if _KINDS.get(name) == "edit":
                self._paths[call_id] = named_path(mapping(decode_embedded(call.get("input"))))
            yield from call_events(call_id, name, call.get("input"), at, _KINDS)
        for finish in message.get("finish", []):
            reason, ended = finish.get("reason"), moment(finish.get("time")) or at
            if reason in ("canceled", "permission_denied"):
                yield TurnEnded("interrupted", at=ended)
            elif reason == "error":
                detail = ": ".join(filter(None, (text(finish.get(f)) for f in ("message", "details"))))
                yield failure(detail, ended)
            elif "tool_call" not in message:
                yield TurnEnded()

    def _result(self, result: Json, at: float | None) -> Iterator[Event]:
        call_id = self._ids.latest(result.get("tool_call_id"))
        output, metadata = text(result.get("content")), mapping(decode_embedded(result.get("metadata")))
        ok = result.get("is_error") is not True
        if result.get("name") == "bash":
            output = _ADDED_FOLDER.sub("", output)
            ok = ok and not _FAILED.search(output)
        path, changes = self._paths.pop(call_id, ""), []
        if "new_content" in metadata:
            before = text(metadata.get("old_content")) or None
            changes = [FileChanged(call_id, path, before=before, after=text(metadata["new_content"]))]
        elif (patch := text(metadata.get("diff"))) and "\n@@ -0,0 " not in patch:
            changes = [FileChanged(call_id, path, patch)]
        return result_events(ToolResult(call_id, ok, output, at), _REFUSAL, changes)

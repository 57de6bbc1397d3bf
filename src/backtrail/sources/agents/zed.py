"""Zed's agent threads: `threads/threads.db` in its data folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import apsw

from backtrail.base.paths import recorded_path
from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.model import Session, ToolKind
from backtrail.sources.base import Reading, Ref, Warn
from backtrail.sources.database_source import DatabaseSource, Json, Listed
from backtrail.sources.events import Event, Facts, FileChanged, Prompt, Reply, Title, ToolResult, TurnEnded
from backtrail.sources.readers.documents import MAX_DOCUMENT_BYTES, TextKeys
from backtrail.sources.readers.format_checks import ExpectedFields
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.sqlite import select_rows
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import CallIds, call_events, result_events
from backtrail.sources.readers.values import mapping, mappings, moment, nested, text
from backtrail.sources.registration import Registration

_KINDS: dict[str, ToolKind] = {
    "terminal": "shell",
    "edit_file": "edit",
    "streaming_edit_file": "edit",
    "write_file": "edit",
    "delete_path": "edit",
    "spawn_agent": "subagent",
}
_THREAD = ("id", "summary", "updated_at", "created_at", "parent_id", "folder_paths", "folder_paths_order")
_TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_REFUSAL = regex(r"Permission to run tool denied by user|Command cancelled: user denied")
# A command's result is no error, whatever became of it. Only its first words tell.
_COMMAND_FAILED = regex(
    r'Command ".*?" (?:failed with exit code|timed out)|The user stopped this command'
    r"|Command (?:failed|terminated unexpectedly|cancelled)",
    re.DOTALL,
)
_FENCE = regex(r"^```$\n?", re.MULTILINE)
_STOPPED = "Tool canceled by user"


class Zed(DatabaseSource):
    name = "zed"
    label = "Zed"
    needed: ClassVar = {"threads": ("id", "summary", "updated_at", "data_type", "data")}
    expected_fields = (ExpectedFields("type", "thread", ("document.messages",)),)

    def folders(self) -> list[Path]:
        root = self.root
        if root.folder:
            return [root.folder / "threads" if os.path.isdir(root.folder / "threads") else root.folder]
        return root.data_folders(
            root.xdg_data() / "zed/threads",
            darwin=root.settings_folders()["darwin"] / "Zed/threads",
            win32=root.local_app_data() / "Zed/threads",
            flatpak=root.home / ".var/app/dev.zed.Zed/data/zed/threads",
        )

    def databases(self, warn: Warn) -> list[Path]:
        return [folder / "threads.db" for folder in self.folders()]

    @classmethod
    def list_sessions(cls, connection: apsw.Connection) -> Iterator[Listed]:
        sizes = dict(connection.execute("SELECT id, octet_length(data) FROM threads"))
        for row in select_rows(connection, "threads", _THREAD):
            yield Listed(str(row["id"]), moment(row["updated_at"]), 1, (row, sizes.get(row["id"])))

    def records(self, connection: apsw.Connection, native_id: str, reading: Reading) -> list[Json]:
        records = select_rows(connection, "threads", _THREAD, "WHERE id = ?", native_id)
        for thread in records:
            query = "SELECT data_type, CAST(data AS BLOB) FROM threads WHERE id = ?"
            kind, data = connection.execute(query, (native_id,)).get
            thread |= {
                "type": "thread",
                "document": decode_embedded(_decompressed(data) if kind == "zstd" else data),
            }
        return records

    def events(self, ref: Ref, records: list[Json]) -> Iterator[Event]:
        thread, document = records[0], mapping(records[0]["document"])
        if not isinstance(document.get("messages"), list):
            raise SourceError(f"the thread {ref.id} is damaged or over 256 MB. Delete it in Zed.")
        roots, updated = _roots(thread, document), moment(thread["updated_at"])
        model = text(nested(document, "model.model"))
        yield Facts(
            cwd=roots[0] if roots else None,
            created_at=moment(thread["created_at"]),
            updated_at=updated,
            parent_id=text(thread["parent_id"]),
            metadata={"model": model} if model else {},
        )
        if thread["summary"] != "New Thread":
            yield Title(text(thread["summary"]))
        conversation = _Conversation(ref.id, roots)
        for message in mappings(document["messages"]):
            yield from conversation.events(_upgraded(message) if "role" in message else message)
        yield tokens_used(ref.id, model, updated, document.get("cumulative_token_usage"), _TOKEN_FIELDS)

    def open_target(self, session: Session, prompt: str | None = None) -> list[str] | None:
        return ["zed", session.cwd] if session.cwd and not session.host else None

    def registration(self) -> Registration:
        root = self.root
        folder = root.settings_folder() / "Zed" if root.platform == "win32" else root.xdg_config() / "zed"
        return Registration(
            label=self.label,
            servers_file=folder / "settings.json",
            servers_key="context_servers",
            allows_comments=True,
        )


def _decompressed(data: bytes | None) -> bytes | None:
    import zstandard

    try:
        return zstandard.ZstdDecompressor().stream_reader(data or b"").read(MAX_DOCUMENT_BYTES)
    except zstandard.ZstdError:
        return None


def _roots(thread: Json, document: Json) -> list[str]:
    """The workspace's folders, in the order in which Zed shows them."""
    roots = list(filter(None, text(thread["folder_paths"]).split("\n")))
    order = text(thread["folder_paths_order"]).split(",")
    if len(order) == len(roots) and all(map(str.isdecimal, order)):
        roots = [root for _, root in sorted(zip(map(int, order), roots, strict=True))]
    snapshots = mappings(nested(document, "initial_project_snapshot.worktree_snapshots"))
    return roots or list(filter(None, (text(snapshot.get("worktree_path")) for snapshot in snapshots)))


def _upgraded(message: Json) -> Json:
    """A message of the layout before 0.3.0, in the newer one. Its results may lie in the next message."""
    segments = [segment for segment in mappings(message.get("segments")) if segment.get("type") == "text"]
    content: list[Json] = [{"Text": part.get("text")} for part in segments or [message]]
    content += [{"ToolUse": call} for call in mappings(message.get("tool_uses"))]
    results = {text(result.get("tool_use_id")): result for result in mappings(message.get("tool_results"))}
    if message.get("is_hidden") or message["role"] == "system":
        return {}
    return {"User" if message["role"] == "user" else "Agent": {"content": content, "tool_results": results}}


class _Conversation:
    def __init__(self, thread_id: str, roots: list[str]) -> None:
        self._keys, self._ids, self._roots = TextKeys(thread_id), CallIds(), roots
        self._paths: dict[str, str] = {}
        self._commands: set[str] = set()

    def events(self, message: Json) -> Iterator[Event]:
        body = mapping(message.get("User") or message.get("Agent"))
        parts = mappings(body.get("content"))
        if "User" in message:
            said = "".join(text(part.get("Text")) or _mention(part) for part in parts)
            # Its own id is made anew when an older thread is upgraded.
            yield Prompt(said, key=self._keys.of(said))
        for part in [] if "User" in message else parts:
            if said := text(part.get("Text")):
                yield Reply(said, key=self._keys.of(said))
            elif call := mapping(part.get("ToolUse")):
                yield from self._call(call)
        for call_id, result in mapping(body.get("tool_results")).items():
            yield from self._result(self._ids.latest(call_id), mapping(result))

    def _call(self, call: Json) -> Iterator[Event]:
        call_id, name = self._ids.new(call.get("id")), text(call.get("name"))
        arguments = mapping(decode_embedded(call.get("raw_input"))) or mapping(call.get("input"))
        if _KINDS.get(name) == "edit":
            self._paths[call_id] = arguments["path"] = self._placed(text(arguments.get("path")))
        elif _KINDS.get(name) == "shell":
            self._commands.add(call_id)
        return call_events(call_id, name, arguments, None, _KINDS)

    def _placed(self, path: str) -> str:
        """A tool's path starts with the name of a workspace folder."""
        first, _, rest = path.replace("\\", "/").partition("/")
        folders = (folder for folder in map(recorded_path, self._roots) if folder.name == first and rest)
        return next((str(folder / rest) for folder in folders), path)

    def _result(self, call_id: str, result: Json) -> Iterator[Event]:
        output, details = _result_text(result.get("content")), mapping(result.get("output"))
        ok = result.get("is_error") is not True
        if call_id in self._commands:
            ok, output = ok and not _COMMAND_FAILED.match(output), _FENCE.sub("", output)
        changes = []
        if "new_text" in details:
            before, after = text(details.get("old_text")) or None, text(details["new_text"])
            changes = [FileChanged(call_id, self._paths.get(call_id, ""), before=before, after=after)]
        yield from result_events(ToolResult(call_id, ok, output), _REFUSAL, changes)
        if output == _STOPPED:
            yield TurnEnded("interrupted")


def _mention(part: Json) -> str:
    """An attached file by its name, without the text that comes with it."""
    path = text(nested(part, "Mention.uri.File.abs_path"))
    return f"@{recorded_path(path).name}" if path else ""


def _result_text(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    return "\n".join(text(part) or text(mapping(part).get("Text")) for part in parts)

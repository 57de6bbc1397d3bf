"""Builders of Cursor's, the Cursor CLI's and VS Code's files in a scratch home."""

import hashlib
import json
import re
import shutil
import subprocess
import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from tests.support.history import HOUR, iso

_KEY_VALUE = "CREATE TABLE IF NOT EXISTS {} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);"
STATE_SCHEMA = (
    "PRAGMA journal_mode = WAL;" + _KEY_VALUE.format("ItemTable") + _KEY_VALUE.format("cursorDiskKV")
)
_HEADER_TABLE = """CREATE TABLE IF NOT EXISTS composerHeaders (composerId TEXT PRIMARY KEY, workspaceId TEXT,
    createdAt INTEGER, lastUpdatedAt INTEGER, isArchived INTEGER, isSubagent INTEGER, value TEXT)"""


def milliseconds(ago):
    return int((time.time() - ago) * 1000)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def write_lines(path, records):
    return write(path, "".join(json.dumps(record) + "\n" for record in records))


def sql(database, statement, *bindings):
    database.parent.mkdir(parents=True, exist_ok=True)
    with closing(apsw.Connection(str(database))) as connection:
        connection.pragma("synchronous", "off")
        return connection.execute(statement, bindings).fetchall()


def put(database, table, key, value):
    stored = value if isinstance(value, bytes | None) else json.dumps(value)
    sql(database, f"{STATE_SCHEMA} INSERT INTO {table} VALUES (?, ?)", key, stored)


def file_uri(path):
    return {"$mid": 1, "scheme": "file", "path": str(path)}


def window(user, target, kind="folder"):
    """A workspace's storage folder. `target` is a local path or a URI."""
    uri = target.as_uri() if isinstance(target, Path) else target
    storage = user / "workspaceStorage" / hashlib.md5(uri.encode()).hexdigest()
    write(storage / "workspace.json", {kind: uri})
    return storage


@contextmanager
def running_editor(folder, name):
    """A real process with an editor's name."""
    program = shutil.copy(shutil.which("cat"), folder / name)
    with subprocess.Popen([program], stdin=subprocess.PIPE) as process:
        yield process


def user_bubble(text, **fields):
    return {"type": 1, "text": text, **fields}


def agent_bubble(text, **fields):
    return {"type": 2, "text": text, **fields}


def tool_bubble(name, params, result=None, status="completed", **fields):
    call = {"name": name, "status": status, "params": json.dumps(params), "result": json.dumps(result or {})}
    return {"type": 2, "text": "", "toolFormerData": call | fields}


class CursorApp:
    def __init__(self, home, user=".config/Cursor/User"):
        self.home, self.user = home, home / user
        self.database = self.user / "globalStorage" / "state.vscdb"
        self._lists = {}

    def chat(self, *bubbles, chat_id=None, cwd=None, listed="table", ago=HOUR, header=None, **data):
        """`listed` is where its header goes: "table", "item", a workspace's storage folder, or None."""
        chat_id, started = chat_id or str(uuid.uuid4()), time.time() - ago
        order = []
        for index, bubble in enumerate(bubbles or (user_bubble("Retry the webhooks"), agent_bubble("Done."))):
            # Ids that sort backwards, so that key order is never conversation order.
            bubble = {"bubbleId": f"{999 - index}-{chat_id}", "createdAt": iso(started + index), **bubble}
            order.append({"bubbleId": bubble["bubbleId"], "type": bubble["type"]})
            self.put(f"bubbleId:{chat_id}:{bubble['bubbleId']}", bubble)
        common = {"composerId": chat_id, "createdAt": int(started * 1000)}
        saved = {
            "status": "completed",
            "fullConversationHeadersOnly": order,
            "blobEncryptionKey": "opaquekey",
        }
        self.put(f"composerData:{chat_id}", common | saved | data)
        place = {"workspaceIdentifier": {"id": "w", "uri": file_uri(cwd)}} if cwd else {}
        self.list(listed, common | place | (header or {}))
        return chat_id

    def list(self, listed, header):
        if listed == "table":
            names = ("composerId", "workspaceId", "createdAt", "lastUpdatedAt", "isArchived", "isSubagent")
            value = {name: v for name, v in header.items() if name not in ("workspaceId", "isSubagent")}
            insert = f"{_HEADER_TABLE}; INSERT OR REPLACE INTO composerHeaders VALUES (?, ?, ?, ?, ?, ?, ?)"
            sql(self.database, insert, *map(header.get, names), json.dumps(value))
        elif listed:
            headers = self._lists.setdefault(listed, {})
            headers[header["composerId"]] = header
            place = (
                (self.database, "ItemTable", "composer.composerHeaders")
                if listed == "item"
                else (listed / "state.vscdb", "ItemTable", "composer.composerData")
            )
            put(*place, {"allComposers": list(headers.values())})

    def put(self, key, value):
        put(self.database, "cursorDiskKV", key, value)

    def plan(self, stem, content, **links):
        path = write(self.home / ".cursor" / "plans" / f"{stem}.plan.md", content)
        if links:
            registry = self._lists.setdefault("plans", {})
            registry[stem] = {"id": stem, "uri": {"fsPath": str(path)}, **links}
            put(self.database, "ItemTable", "composer.planRegistry", registry)
        return path


def said(role, text, *tools):
    """A line of an agent transcript. `tools` are (name, input) pairs."""
    text = f"<user_query>\n{text}\n</user_query>" if role == "user" and "<user_query>" not in text else text
    uses = [{"type": "tool_use", "name": name, "input": given} for name, given in tools]
    return {"role": role, "message": {"content": [{"type": "text", "text": text}, *uses]}}


def transcript_folder(home, cwd):
    return home / ".cursor/projects" / re.sub(r"\W+", "-", str(cwd)).strip("-") / "agent-transcripts"


def cursor_transcript(home, cwd, chat_id, *records):
    return write_lines(transcript_folder(home, cwd) / chat_id / f"{chat_id}.jsonl", records)


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def field(number, value):
    """One protobuf field."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def query(text):
    return {"role": "user", "content": [{"type": "text", "text": f"<user_query>\n{text}\n</user_query>"}]}


def answer(text, *calls):
    """`calls` are (id, name, arguments)."""
    parts = [{"type": "tool-call", "toolCallId": i, "toolName": n, "args": a} for i, n, a in calls]
    thought = {"type": "reasoning", "text": "private reasoning"}
    return {"role": "assistant", "content": [thought, {"type": "text", "text": text}, *parts]}


def tool_result(call_id, result):
    return {"role": "tool", "content": [{"type": "tool-result", "toolCallId": call_id, "result": result}]}


class CliSession:
    def __init__(self, config, cwd, *, session_id=None, acp=False):
        self.id, self.cwd = session_id or str(uuid.uuid4()), str(cwd)
        group = (
            config / "acp-sessions" if acp else config / "chats" / hashlib.md5(self.cwd.encode()).hexdigest()
        )
        self.folder = group / self.id
        self.database = self.folder / "store.db"
        sql(
            self.database,
            """PRAGMA journal_mode = WAL; CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
               CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB)""",
        )

    def blob(self, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(content)
        sql(self.database, "INSERT OR IGNORE INTO blobs VALUES (?, ?)", digest.hexdigest(), content)
        return digest.digest()

    def save(self, *messages, extra=b"", is_hex=True, **meta):
        """Blobs go in backwards, so that row order is never conversation order."""
        messages = messages or (query("Retry the webhooks"), answer("Done."))
        refs = [self.blob(message) for message in reversed(messages)][::-1]
        root = self.blob(b"".join(field(1, ref) for ref in refs) + extra)
        meta = {"latestRootBlobId": root.hex(), "name": "New Agent", "createdAt": milliseconds(HOUR), **meta}
        value = json.dumps(meta)
        sql(
            self.database,
            "INSERT OR REPLACE INTO meta VALUES ('0', ?)",
            value.encode().hex() if is_hex else value,
        )
        return self

    def describe(self, **fields):
        write(self.folder / "meta.json", {"schemaVersion": 1, "cwd": self.cwd, **fields})
        return self


def request(prompt, *parts, state=1, ago=HOUR, **fields):
    """A request of a VS Code chat. A part that is a string is Markdown."""
    return {
        "requestId": f"request_{uuid.uuid4()}",
        "timestamp": milliseconds(ago),
        "message": {"text": prompt, "parts": []},
        "response": [{"value": part} if isinstance(part, str) else part for part in parts],
        "modelState": {"value": state},
        **fields,
    }


def invocation(tool, data=None, **fields):
    common = {"kind": "toolInvocationSerialized", "toolId": tool, "toolCallId": str(uuid.uuid4())}
    return {**common, "isComplete": True, "isConfirmed": {"type": 1}, "toolSpecificData": data, **fields}


def edit_part(path):
    return {"kind": "textEditGroup", "uri": file_uri(path), "edits": [], "done": True}


def vscode_chat(storage, *requests, chat_id=None, operations=(), folder="chatSessions", **fields):
    """A journal; the path's stem is the chat's id."""
    chat_id = chat_id or str(uuid.uuid4())
    document = {"version": 3, "sessionId": chat_id, "requests": list(requests), **fields}
    return write_lines(storage / folder / f"{chat_id}.jsonl", [{"kind": 0, "v": document}, *operations])


def stored(workspace, session_id):
    """Refresh, and return one session in full, as `show --json` gives it."""
    from msgspec import to_builtins

    from backtrail.core.sessions.describe import describe_fully
    from backtrail.store import sessions

    workspace.refresh()
    (row,) = sessions.sessions_starting_with(workspace.store, session_id, None)
    return to_builtins(describe_fully(workspace, row, {}, with_output=True))


def source_of(workspace, name):
    return next(source for source in workspace.sources.enabled if source.name == name)


def tools(shown):
    return [(turn["kind"], turn["text"], turn["status"]) for turn in shown["turns"] if turn["kind"]]


def todo_states(shown):
    return [(todo["text"], todo["status"]) for todo in shown["todos"]]

"""Builders of Gemini CLI, OpenCode, Copilot CLI, Pi and Qwen Code files, with the same verbs for each."""

import json
import re
import time
import uuid
from contextlib import closing
from hashlib import sha256

import apsw
from msgspec import to_builtins

from backtrail import Backtrail
from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe_fully
from backtrail.core.sessions.lookup import find_session
from backtrail.core.workspace import Workspace
from tests.support.history import HOUR, Transcript

CWD = "/code/shop"


def new_id():
    return str(uuid.uuid4())


def read(session, env=None):
    """What `show --json --tools --superseded` gives, and the warnings, without starting a process."""
    with Workspace(env) as workspace:
        report = workspace.refresh()
        row = find_session(workspace, getattr(session, "id", session))
        detail = describe_fully(workspace, row, live_signals(workspace), superseded=True, with_output=True)
        return to_builtins(detail) | {"warnings": report.warnings}


def work(session):
    """Each edit's path with its changed lines, and the tokens, as `diff` and `usage` give them."""
    with Backtrail() as backtrail:
        edits, total = (
            backtrail.diff(getattr(session, "id", session)).edits,
            backtrail.usage(since="2020-01-01").total,
        )
    changed = [(edit.path, re.findall(r"(?m)^(?!\+\+\+|---)[-+].*", edit.patch or "")) for edit in edits]
    return changed, {name: getattr(total, name) for name in ("input", "output", "cache_read", "cache_write")}


def with_one_value_replaced(value, odd):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from (value | {key: other} for other in (odd, *with_one_value_replaced(inner, odd)))
    elif isinstance(value, list):
        for inner in value:
            yield from ([other] for other in (odd, *with_one_value_replaced(inner, odd)))


def said(shown, **flags):
    """The turns' texts. By default, those that are not superseded."""
    flags = {"superseded": False} | flags
    return [turn["text"] for turn in shown["turns"] if flags.items() <= turn.items()]


class Builder(Transcript):
    """`call` starts a tool and `result` answers the latest; `last` is the latest record's id."""

    last = None

    def shell(self, command, output="", code=0):
        return self.call(self.shell_tool, {"command": command}).exited(output, code)

    def edit(self, path, ok=True):
        return self.call(self.edit_tool, {self.path_field: path}).result("done" if ok else "no match", ok)


class PiSession(Builder):
    source, shell_tool, edit_tool, path_field = "pi", "bash", "edit", "path"

    def __init__(self, home, folder=None, ago=HOUR, **header):
        key = new_id()
        folder = folder or home / ".pi/agent"
        super().__init__(
            folder / f"sessions/--code-shop--/2026-03-01T10-00-00-000Z_{key}.jsonl", key, CWD, ago
        )
        self.write(
            {"type": "session", "version": 3, "id": key, "timestamp": self.tick(), "cwd": CWD} | header
        )

    def entry(self, kind, **fields):
        parent, self.last = self.last, new_id()[:8]
        return self.write(
            {"type": kind, "id": self.last, "parentId": parent, "timestamp": self.tick()} | fields
        )

    def message(self, role, **fields):
        return self.entry("message", message={"role": role} | fields)

    def prompt(self, text):
        return self.message("user", content=[{"type": "text", "text": text}])

    def reply(self, text):
        blocks = [{"type": "thinking", "thinking": "musing"}, {"type": "text", "text": text}]
        return self.message("assistant", content=blocks, stopReason="stop", model="m1")

    def call(self, name, arguments):
        block = {"type": "toolCall", "id": "call_0", "name": name, "arguments": arguments}
        return self.message("assistant", content=[block], stopReason="toolUse")

    def result(self, output, ok=True):
        return self.message("toolResult", toolCallId="call_0", content=output, isError=not ok)

    def exited(self, output, code):
        return self.result(output, not code)

    def escape(self):
        return self.message("assistant", content=[], stopReason="aborted")

    def fail(self, message):
        return self.message("assistant", content=[], stopReason="error", errorMessage=message)


class QwenSession(Builder):
    source, shell_tool, edit_tool, path_field = "qwen", "run_shell_command", "edit", "file_path"

    def __init__(self, home, folder=None, ago=HOUR):
        key, self.folder = new_id(), folder or home / ".qwen"
        super().__init__(self.folder / f"projects/-code-shop/chats/{key}.jsonl", key, CWD, ago)

    def entry(self, kind, *parts, **fields):
        parent, self.last = self.last, new_id()
        base = {"uuid": self.last, "parentUuid": parent, "sessionId": self.id, "timestamp": self.tick()}
        return self.write(base | {"type": kind, "cwd": CWD, "message": {"parts": parts}} | fields)

    def system(self, subtype, **payload):
        return self.entry("system", subtype=subtype, systemPayload=payload)

    def prompt(self, text, **fields):
        return self.entry("user", {"text": text}, **fields)

    def reply(self, text):
        return self.entry("assistant", {"text": "musing", "thought": True}, {"text": text}, model="m1")

    def call(self, name, arguments):
        self.tool = name
        return self.entry("assistant", {"functionCall": {"id": "call_0", "name": name, "args": arguments}})

    def result(self, output, ok=True, **outcome):
        answer = {"id": "call_0", "name": self.tool, "response": {"output" if ok else "error": output}}
        outcome = {"callId": "call_0", "status": "success" if ok else "error"} | outcome
        return self.entry("tool_result", {"functionResponse": answer}, toolCallResult=outcome)

    def exited(self, output, code):
        tail = f"Error: (none)\nExit Code: {code}\nSignal: (none)\nProcess Group PGID: 7"
        return self.result(f"Command: x\nDirectory: (root)\nOutput: {output or '(empty)'}\n{tail}")

    def escape(self):
        return self.result("[Operation Cancelled]", False, status="cancelled")

    def fail(self, message, prompt_id=None):
        event = {"event.name": "qwen-code.api_error", "error_message": message}
        return self.system("ui_telemetry", uiEvent=event | {"prompt_id": prompt_id or f"{self.id}########0"})


class CopilotSession(Builder):
    source, shell_tool, edit_tool, path_field = "copilot-cli", "bash", "edit", "path"
    agent = None

    def __init__(self, home, folder=None, ago=HOUR):
        key = new_id()
        self.folder = (folder or home / ".copilot") / "session-state" / key
        super().__init__(self.folder / "events.jsonl", key, CWD, ago)
        self.event("session.start", sessionId=key, context={"cwd": CWD, "branch": "main"})

    def event(self, kind, **data):
        record = {"type": kind, "data": data, "id": new_id(), "timestamp": self.tick()}
        return self.write(record | ({"agentId": self.agent} if self.agent else {}))

    def prompt(self, text, **fields):
        return self.event("user.message", content=text, transformedContent=f"<now/>{text}", **fields)

    def reply(self, text):
        return self.event("assistant.message", content=text, toolRequests=[], model="m1")

    def call(self, name, arguments):
        self.last = new_id()
        self.event("assistant.message", content="", toolRequests=[{"toolCallId": self.last}])
        return self.event("tool.execution_start", toolCallId=self.last, toolName=name, arguments=arguments)

    def result(self, output, ok=True):
        outcome = {"result": {"content": output}} if ok else {"error": {"message": output}}
        return self.event("tool.execution_complete", toolCallId=self.last, success=ok, **outcome)

    def exited(self, output, code):
        return self.result(f"{output}\n<shellId: 0 completed with exit code {code}>")

    def escape(self):
        return self.event("abort", reason="user_abort")

    def fail(self, message):
        return self.event("session.error", errorType="query", message=message)


class GeminiSession(Builder):
    source, shell_tool, edit_tool, path_field = "gemini", "run_shell_command", "replace", "file_path"

    def __init__(self, home, folder=None, ago=HOUR):
        key, self.project = new_id(), (folder or home / ".gemini") / "tmp/shop"
        super().__init__(self.project / f"chats/session-2026-03-01T10-00-{key[:8]}.jsonl", key, CWD, ago)
        (self.project / ".project_root").write_text(CWD)
        self.write(
            {"sessionId": key, "projectHash": sha256(CWD.encode()).hexdigest(), "startTime": self.tick()}
        )
        self.prompt("<session_context>\nThis is the Gemini CLI.\n</session_context>")

    def message(self, kind, content, **fields):
        self.last = new_id()
        self.record = {"id": self.last, "timestamp": self.tick(), "type": kind, "content": content} | fields
        return self.write(self.record)

    def prompt(self, text):
        return self.message("user", [{"text": text}])

    def reply(self, text):
        return self.message("gemini", text, model="m1", thoughts=[{"description": "musing"}])

    def call(self, name, arguments):
        call = {
            "id": "call_0",
            "name": name,
            "args": arguments,
            "status": "scheduled",
            "description": "manual",
        }
        return self.message("gemini", "", model="m1", toolCalls=[call])

    def result(self, output, ok=True, status=None):
        (call,) = self.record["toolCalls"]
        answer = {"id": "call_0", "name": call["name"], "response": {"output" if ok else "error": output}}
        call |= {"status": status or ("success" if ok else "error"), "result": [{"functionResponse": answer}]}
        return self.write(self.record).message("user", call["result"])

    def exited(self, output, code):
        report = f"Output: {output or '(empty)'}\n" + (f"Exit Code: {code}\n" if code else "")
        return self.result(f"<untrusted_context>\n{report}Process Group PGID: 7\n</untrusted_context>")

    def escape(self):
        return self.result("[Operation Cancelled]", False, "cancelled").message("info", "Request cancelled.")

    def fail(self, message):
        return self.message("error", message)


OPENCODE_TABLES = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS session (id TEXT PRIMARY KEY, parent_id TEXT, directory TEXT, title TEXT,
        revert TEXT, time_created INTEGER, time_updated INTEGER, time_archived INTEGER);
    CREATE TABLE IF NOT EXISTS message (id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER,
        time_updated INTEGER, data TEXT);
    CREATE TABLE IF NOT EXISTS part (id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT,
        time_updated INTEGER, data TEXT);
    CREATE TABLE IF NOT EXISTS todo (session_id TEXT, content TEXT, status TEXT, position INTEGER);
"""


class OpenCodeSession(Builder):
    source, shell_tool, edit_tool, path_field = "opencode", "bash", "edit", "filePath"

    def __init__(self, home, folder=None, ago=HOUR, name="opencode.db"):
        folder = folder or home / ".local/share/opencode"
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.id, self.clock = folder / name, f"ses_{uuid.uuid4().hex}", time.time() - ago
        self.parts = 0
        self.sql(OPENCODE_TABLES)
        row = (self.id, CWD, "New session - 2026-03-01T10:00:00.000Z", self.tick())
        self.sql("INSERT INTO session VALUES (?1, NULL, ?2, ?3, NULL, ?4, ?4, NULL)", *row)

    def tick(self):
        self.clock += 1
        return int(self.clock * 1000)

    def sql(self, statement, *values):
        with closing(apsw.Connection(str(self.path))) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute(statement, values).fetchall()
        return self

    def set(self, column, value):
        return self.sql(f"UPDATE session SET {column} = ? WHERE id = ?", value, self.id)

    def message(self, role, *parts, **fields):
        self.last, now = f"msg_{uuid.uuid4().hex}", self.tick()
        data = json.dumps({"role": role, "time": {"created": now, "completed": now}} | fields)
        self.sql("INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)", self.last, self.id, now, data)
        for part in parts:
            self.parts += 1
            self.part, self.part_id = part, f"prt_{self.parts:06}{self.id}"
            row = (self.part_id, self.last, self.id, now, json.dumps(part))
            self.sql("INSERT INTO part VALUES (?, ?, ?, ?, ?)", *row)
        return self

    def prompt(self, text):
        return self.message("user", {"type": "text", "text": text}, summary={"diffs": []})

    def reply(self, text):
        parts = {"type": "reasoning", "text": "musing"}, {"type": "text", "text": text}
        return self.message("assistant", *parts, finish="stop", modelID="m1")

    def call(self, name, arguments):
        part = {"type": "tool", "tool": name, "state": {"status": "running", "input": arguments}}
        return self.message("assistant", part, finish="tool-calls")

    def result(self, output, ok=True, **metadata):
        outcome = {"status": "completed", "output": output} if ok else {"status": "error", "error": output}
        self.part["state"] |= outcome | {"metadata": metadata}
        row = (json.dumps(self.part), self.tick(), self.part_id)
        return self.sql("UPDATE part SET data = ?, time_updated = ? WHERE id = ?", *row)

    def exited(self, output, code):
        return self.result(output, exit=code)

    def escape(self):
        return self.message("assistant", error={"name": "MessageAbortedError"})

    def fail(self, message):
        return self.message("assistant", error={"name": "APIError", "data": {"message": message}})


LINE_BASED = [GeminiSession, CopilotSession, PiSession, QwenSession]
AGENTS = [*LINE_BASED, OpenCodeSession]

"""Builders for the agents whose whole conversation can be given as a list of records.

Each has the verbs of `terminal_agents.Builder`. Every reply reports the tokens in `USAGE`.
A record that holds the word in `DAMAGED` is saved as invalid JSON.
"""

import json
import time
from itertools import count

import zstandard

from tests.support.editors import sql, write
from tests.support.history import HOUR, iso
from tests.support.terminal_agents import CWD, new_id

DAMAGED = "DAMAGED"
USAGE = {"input": 10, "output": 5, "cache_read": 100, "cache_write": 20}
_ALL_INPUT = 130
_numbers = count(1)


def encode(record):
    return json.dumps(record).replace(DAMAGED, '"')


def lines(records):
    return "".join(f"{encode(record)}\n" for record in records)


def text_block(text):
    return {"type": "text", "text": text}


class Recorded:
    """`folder` is the agent's own, which lies at `usual` below the home."""

    usage = USAGE

    def __init__(self, home, folder=None, ago=HOUR, session_id=None):
        self.folder, self.clock = folder or home / self.usual, time.time() - ago
        self.id, self.records, self.replies = session_id or self.make_id(), [], 0
        self.begin()

    def make_id(self):
        return new_id()

    def tick(self):
        self.clock += 1
        return int(self.clock * 1000)

    def add(self, *records):
        self.records += records
        self.save()
        return self

    def save(self):
        write(self.path, lines(self.records))

    def shell(self, command, output="", code=0):
        return self.run(command).result(output, not code)

    def run(self, command):
        return self.call(self.shell_tool, {"command": command})

    def edit(self, path, old, new, ok=True):
        name, *fields = self.edit_tool
        return self.call(name, dict(zip(fields, (path, old, new), strict=True))).result("", ok)

    def refuse(self):
        return self.result(self.refusal, False)


class ClineSession(Recorded):
    source, usual = "cline", ".cline"
    edit_tool = ("editor", "path", "old_text", "new_text")

    def begin(self):
        self.path = self.folder / f"data/sessions/{self.id}/{self.id}.messages.json"
        self.describe()

    def describe(self, **metadata):
        write(self.path.with_name(f"{self.id}.json"), {"cwd": CWD, "metadata": metadata})
        return self

    def save(self):
        write(self.path, encode({"agent": "lead", "messages": self.records, "system_prompt": "Be brief."}))

    def message(self, role, block, **fields):
        return self.add({"id": new_id(), "role": role, "content": [block], "ts": self.tick()} | fields)

    def prompt(self, text):
        return self.message("user", text_block(f'<user_input mode="act">{text}</user_input>'))

    def reply(self, text):
        counts = {
            "inputTokens": _ALL_INPUT,
            "outputTokens": 5,
            "cacheReadTokens": 100,
            "cacheWriteTokens": 20,
        }
        return self.message("assistant", text_block(text), modelInfo={"id": "m1"}, metrics=counts)

    def run(self, command):
        return self.call("run_commands", {"commands": [command]})

    def call(self, name, arguments):
        return self.message(
            "assistant", {"type": "tool_use", "id": "call_0", "name": name, "input": arguments}
        )

    def result(self, output, ok=True):
        report = [{"result" if ok else "error": output, "success": ok}]
        return self.message("user", {"type": "tool_result", "tool_use_id": "call_0", "content": report})

    def refuse(self):
        error = json.dumps({"error": "This tool call was rejected by the user and not executed. -- NOT a..."})
        block = {"type": "tool_result", "tool_use_id": "call_0", "content": error, "is_error": True}
        return self.message("user", block)


class ContinueSession(Recorded):
    source, usual, shell_tool = "continue", ".continue", "Bash"
    edit_tool = ("Edit", "file_path", "old_string", "new_string")

    def begin(self):
        self.path = self.folder / f"sessions/{self.id}.json"
        write(self.path.with_name("sessions.json"), [{"sessionId": self.id, "dateCreated": str(self.tick())}])

    def save(self):
        fields = {"sessionId": self.id, "title": "New Session", "workspaceDirectory": CWD}
        write(self.path, encode(fields | {"history": self.records}))

    def prompt(self, text):
        return self.add({"message": {"role": "user", "content": text}})

    def reply(self, text):
        details = {"cache_read_tokens": 100, "cache_write_tokens": 20, "cached_tokens": 100}
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "prompt_tokens_details": details, "model": "m1"}
        return self.add({"message": {"role": "assistant", "content": text, "usage": usage}})

    def call(self, name, arguments, call_id="call_0"):
        state = {"toolCallId": call_id, "toolCall": {"function": {"name": name}}, "parsedArgs": arguments}
        message = {"role": "assistant", "content": ""}
        return self.add({"message": message, "toolCallStates": [state | {"status": "calling"}]})

    def result(self, output, ok=True, status=None):
        outcome = {"status": status or ("done" if ok else "errored"), "output": [{"content": output}]}
        self.records[-1]["toolCallStates"][0] |= outcome
        return self.add()

    def refuse(self):
        return self.result("Permission denied by user", status="canceled")


class CrushSession(Recorded):
    source, usual, shell_tool = "crush", ".local/share/crush", "bash"
    edit_tool = ("edit", "file_path", "old_string", "new_string")
    refusal, usage = "user denied permission", None

    def begin(self):
        self.path = self.folder / "shop-data/.crush/crush.db"
        write(self.folder / "projects.json", {"projects": [{"path": CWD, "data_dir": str(self.path.parent)}]})
        tables = """CREATE TABLE IF NOT EXISTS sessions (
                id, parent_session_id, title, created_at, updated_at, todos);
            CREATE TABLE IF NOT EXISTS messages (id, session_id, role, parts, model, created_at, updated_at);
            INSERT INTO sessions VALUES (?1, NULL, 'New Session', ?2, ?2, NULL)"""
        sql(self.path, tables, self.id, self.tick() // 1000)

    def save(self):
        sql(self.path, "DELETE FROM messages WHERE session_id = ?", self.id)
        rows = [
            [f"{self.id}/{n}", each["role"], encode(each["parts"])] for n, each in enumerate(self.records)
        ]
        insert = """INSERT INTO messages SELECT value ->> 0, ?1, value ->> 1, value ->> 2, 'm1', ?2, ?2
                    FROM json_each(?3)"""
        sql(self.path, insert, self.id, int(self.clock), json.dumps(rows))

    def message(self, role, **parts):
        return self.add(
            {"role": role, "parts": [{"type": kind, "data": data} for kind, data in parts.items()]}
        )

    def prompt(self, text):
        return self.message("user", text={"text": f"\n\n{text}"}, finish={"reason": "stop"})

    def reply(self, text):
        return self.message("assistant", text={"text": text}, finish={"reason": "end_turn"})

    def call(self, name, arguments):
        self.tool = name
        return self.message(
            "assistant", tool_call={"id": "call_0", "name": name, "input": json.dumps(arguments)}
        )

    def result(self, output, ok=True):
        outcome = {"tool_call_id": "call_0", "name": self.tool, "content": output, "is_error": not ok}
        return self.message("tool", tool_result=outcome)


class DroidSession(Recorded):
    source, usual, shell_tool = "droid", ".factory", "Execute"
    edit_tool = ("Edit", "file_path", "old_str", "new_str")

    def begin(self):
        self.path = self.folder / f"sessions/-code-shop/{self.id}.jsonl"
        self.add({"type": "session_start", "id": self.id, "title": "New Session", "cwd": CWD})
        self.message("user", text_block("<system-reminder>Tools</system-reminder>"), f"context-{new_id()}")

    def message(self, role, block, key=None):
        record = {"type": "message", "id": key or new_id(), "timestamp": iso(self.tick() / 1000)}
        return self.add(record | {"message": {"role": role, "content": [block]}})

    def prompt(self, text):
        return self.message("user", text_block(text))

    def reply(self, text):
        self.replies += 1
        names = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens")
        totals = {name: tokens * self.replies for name, tokens in zip(names, USAGE.values(), strict=True)}
        write(self.path.with_suffix(".settings.json"), {"model": "m1", "tokenUsage": totals})
        return self.message("assistant", text_block(text)).outcome("completed")

    def outcome(self, reason):
        return self.add({"type": "agent_turn_outcome", "reason": reason})

    def call(self, name, arguments):
        self.last = new_id()
        return self.message(
            "assistant", {"type": "tool_use", "id": self.last, "name": name, "input": arguments}
        )

    def result(self, output, ok=True):
        block = {"type": "tool_result", "tool_use_id": self.last, "content": output, "is_error": not ok}
        return self.message("user", block)

    def refuse(self):
        return self.result("Error: Tool execution cancelled by user", False).outcome("permission_rejected")


class GooseSession(Recorded):
    source, usual, shell_tool = "goose", ".local/share/goose", "shell"
    edit_tool = ("edit", "path", "before", "after")
    refusal = "The user has declined to run this tool. DO NOT attempt to call this tool again."

    def make_id(self):
        return f"20260301_{next(_numbers)}"

    def begin(self):
        self.path = self.folder / "sessions/sessions.db"
        tables = """CREATE TABLE IF NOT EXISTS sessions (id, name, working_dir, updated_at, session_type,
                parent_session_id, extension_data, accumulated_input_tokens, accumulated_output_tokens);
            CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY AUTOINCREMENT, message_id, session_id,
                role, content_json, created_timestamp, metadata_json);
            CREATE TABLE IF NOT EXISTS usage_ledger (id INTEGER PRIMARY KEY, session_id, created_timestamp,
                model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens);
            INSERT INTO sessions (id, name, working_dir, updated_at)
            VALUES (?, 'CLI Session', ?, datetime())"""
        sql(self.path, tables, self.id, CWD)

    def set(self, column, value):
        sql(self.path, f"UPDATE sessions SET {column} = ? WHERE id = ?", value, self.id)
        return self

    def save(self):
        sql(self.path, "DELETE FROM messages WHERE session_id = ?", self.id)
        rows = [
            each | {name: encode(each[name]) for name in ("content", "metadata")} for each in self.records
        ]
        insert = """INSERT INTO messages SELECT NULL, value ->> 'id', ?, value ->> 'role',
                    value ->> 'content', value ->> 'created', value ->> 'metadata' FROM json_each(?)"""
        sql(self.path, insert, self.id, json.dumps(rows))

    def message(self, role, block, **metadata):
        record = {"id": new_id(), "role": role, "created": self.tick() // 1000}
        return self.add(record | {"content": [block], "metadata": metadata})

    def prompt(self, text):
        self.message("user", text_block(text))
        return self.message("user", text_block("<turn-context>Tasks</turn-context>"), userVisible=False)

    def reply(self, text):
        insert = "INSERT INTO usage_ledger VALUES (NULL, ?, ?, 'm1', ?, 5, 100, 20)"
        sql(self.path, insert, self.id, int(self.clock), _ALL_INPUT)
        return self.message("assistant", text_block(text))

    def call(self, name, arguments):
        call = {"status": "success", "value": {"name": name, "arguments": arguments}}
        return self.message("assistant", {"type": "toolRequest", "id": "call_0", "toolCall": call})

    def result(self, output, ok=True):
        outcome = {"status": "success", "value": {"content": [text_block(output)], "isError": not ok}}
        return self.message("user", {"type": "toolResponse", "id": "call_0", "toolResult": outcome})


class KimiSession(Recorded):
    source, usual, shell_tool = "kimi", ".kimi-code", "Bash"
    edit_tool = ("Edit", "path", "old_string", "new_string")
    refusal = 'Tool "Bash" was not run because the user rejected the approval request.'

    def make_id(self):
        return f"session_{new_id()}"

    def begin(self):
        self.path = self.folder / f"sessions/wd_shop_1/{self.id}/agents/main/wire.jsonl"
        self.describe()

    def describe(self, **state):
        write(self.path.parents[2] / "state.json", {"cwd": CWD, "createdAt": self.tick()} | state)
        return self

    def record(self, kind, /, **fields):
        return self.add({"type": kind, "time": self.tick()} | fields)

    def step(self, kind, **event):
        self.last = new_id()
        return self.record("context.append_loop_event", event={"type": kind, "uuid": self.last} | event)

    def prompt(self, text):
        self.record("turn.prompt", input=[text_block(text)], origin={"kind": "user"}, promptId=new_id())
        return self.record("context.append_message", message={"role": "user", "content": [text_block(text)]})

    def reply(self, text):
        usage = {"inputOther": 10, "output": 5, "inputCacheRead": 100, "inputCacheCreation": 20}
        self.record("llm.request", model="m1").record("usage.record", model="alias", usage=usage)
        return self.step("content.part", part=text_block(text)).record("turn.ended", reason="completed")

    def call(self, name, arguments):
        return self.step("tool.call", toolCallId="call_0", name=name, args=arguments)

    def result(self, output, ok=True):
        return self.step("tool.result", parentUuid=self.last, result={"output": output, "isError": not ok})


class OpenHandsSession(Recorded):
    source, usual, shell_tool = "openhands", ".openhands", "terminal"
    edit_tool = ("file_editor", "path", "old_str", "new_str")

    def begin(self):
        self.path = self.folder / f"conversations/{self.id.replace('-', '')}/base_state.json"
        self.describe()

    def describe(self, **state):
        usage = {"prompt_tokens": _ALL_INPUT, "completion_tokens": 5}
        usage |= {"cache_read_tokens": 100, "cache_write_tokens": 20}
        stats = {"usage_to_metrics": {"agent": {"token_usages": [usage] * self.replies}}}
        fields = {"workspace": {"working_dir": CWD}, "agent": {"llm": {"model": "m1"}}, "stats": stats}
        write(self.path, fields | state)
        return self

    def save(self):
        for number, record in enumerate(self.records):
            if not (file := self.path.with_name("events") / f"event-{number}-0.json").exists():
                write(file, encode(record))

    def event(self, kind, **fields):
        self.last, at = new_id(), time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(self.tick() / 1000))
        return self.add({"kind": kind, "id": self.last, "timestamp": at} | fields)

    def prompt(self, text):
        return self.event("MessageEvent", source="user", llm_message={"content": [text_block(text)]})

    def reply(self, text):
        self.replies += 1
        return self.describe().event(
            "MessageEvent", source="agent", llm_message={"content": [text_block(text)]}
        )

    def call(self, name, arguments):
        return self.event("ActionEvent", tool_name=name, action=arguments)

    def result(self, output, ok=True):
        observation = {"content": [text_block(output)], "is_error": not ok}
        return self.event("ObservationEvent", action_id=self.last, observation=observation)

    def refuse(self):
        reason = "User rejected the action"
        return self.event("UserRejectObservation", action_id=self.last, rejection_reason=reason)


class VibeSession(Recorded):
    """Its records are the journal's, after an empty snapshot."""

    source, usual, shell_tool = "vibe", ".vibe", "file_system.bash"
    edit_tool = ("file_system.search_replace", "file_path", "old_string", "new_string")
    usage = USAGE | {"input": 30, "cache_write": 0}

    def begin(self):
        self.store = self.folder / f"logs/session/unified/{self.id}"
        self.path = self.store / "journal/1.jsonl"
        write(
            self.store / "meta.json",
            {"environment": {"working_directory": CWD}, "config": {"model_name": "m1"}},
        )
        self.snapshot()

    def snapshot(self, *chunks):
        for number, entries in enumerate(chunks):
            write(self.store / f"chunks/{number}.json", encode(entries))
        manifest = {
            "projection_state": {"chunks": [str(number) for number in range(len(chunks))]},
            "recovery_journal_segment": {"path": "journal/1.jsonl"},
        }
        write(self.store / "generations/1/manifest.json", manifest)
        write(self.store / "CURRENT", {"generation": "1"})
        return self

    def change(self, op, **fields):
        return self.add({"type": "projection_delta", "payload": {"delta": [{"op": op} | fields]}})

    def entry(self, kind, **fields):
        self.last = {"type": kind, "id": new_id(), "turnId": "turn", "createdAt": self.tick()} | fields
        return self.change("append_entry", entry=self.last)

    def turn(self, status):
        counts = {"inputTokens": _ALL_INPUT, "outputTokens": 5, "cachedInputTokens": 100}
        session = {
            "status": {"type": "running" if status == "in_progress" else "idle"},
            "tokenUsage": {name: tokens * self.replies for name, tokens in counts.items()},
        }
        return self.change("set_envelope", state={"session": session, "latestTurn": {"status": status}})

    def prompt(self, text):
        self.entry("message", role="user", source="turn_start", content=[text_block(text)])
        return self.turn("in_progress")

    def reply(self, text):
        self.replies += 1
        return self.entry("message", role="assistant", content=[text_block(text)]).turn("completed")

    def call(self, name, arguments):
        return self.entry(
            "effect", detail={"toolName": name, "input": arguments}, state={"status": "running"}
        )

    def result(self, output, ok=True, **state):
        state = {"status": "completed" if ok else "failed", "outputText": output} | state
        return self.change("replace_entry", id=self.last["id"], entry=self.last | {"state": state})

    def refuse(self):
        return self.result("", status="skipped", decision="skip", approvalSource="user")


class ZedThread(Recorded):
    source, usual, shell_tool = "zed", ".local/share/zed", "terminal"
    edit_tool = ("edit_file", "path", "old_text", "new_text")
    refusal = "Permission to run tool denied by user"

    def begin(self):
        self.path = self.folder / "threads/threads.db"
        columns = "id PRIMARY KEY, summary, updated_at, data_type, data, folder_paths"
        sql(self.path, f"CREATE TABLE IF NOT EXISTS threads ({columns})")

    def save(self):
        names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        totals = {name: tokens * self.replies for name, tokens in zip(names, USAGE.values(), strict=True)}
        document = {"messages": self.records, "cumulative_token_usage": totals, "model": {"model": "m1"}}
        encoder = zstandard.ZstdCompressor().compressobj()  # as in Zed, the frame does not give its size
        data = encoder.compress(encode(document).encode()) + encoder.flush()
        insert = "INSERT OR REPLACE INTO threads VALUES (?, 'New Thread', ?, 'zstd', ?, ?)"
        sql(self.path, insert, self.id, iso(self.tick() / 1000), data, CWD)

    def prompt(self, text):
        return self.add({"User": {"id": new_id(), "content": [{"Text": text}]}})

    def reply(self, text):
        self.replies += 1
        return self.add({"Agent": {"content": [{"Thinking": {"text": "musing"}}, {"Text": text}]}})

    def call(self, name, arguments):
        call = {"id": "call_0", "name": name, "raw_input": json.dumps(arguments)}
        return self.add({"Agent": {"content": [{"ToolUse": call}], "tool_results": {}}})

    def result(self, output, ok=True, details=None):
        outcome = {"is_error": not ok, "content": [{"Text": output}], "output": details}
        self.records[-1]["Agent"]["tool_results"]["call_0"] = outcome
        return self.add()

    def edit(self, path, old, new, ok=True):
        return self.call("edit_file", {"path": f"shop/{path}"}).result(
            "", ok, {"old_text": old, "new_text": new}
        )


class RooTask(Recorded):
    source, usual = "cline-tasks", ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline"

    def begin(self):
        self.path, self.sent = self.folder / f"tasks/{self.id}/ui_messages.json", []
        write(self.path.with_name("history_item.json"), {"id": self.id, "workspace": CWD})

    def save(self):
        write(self.path, encode(self.records))

    def entry(self, way, kind, text="", **fields):
        text = text if isinstance(text, str) else json.dumps(text)
        return self.add({"ts": self.tick(), "type": way, way: kind, "text": text} | fields)

    def request(self, sent="", **fields):
        self.sent.append(
            {"role": "user", "content": [{"type": "tool_result", "content": sent}], "ts": self.tick()}
        )
        write(self.path.with_name("api_conversation_history.json"), self.sent)
        return self.entry("say", "api_req_started", fields)

    def prompt(self, text):
        return self.entry("say", "user_feedback" if self.records else "text", text)

    def reply(self, text):
        counts = {"tokensIn": _ALL_INPUT, "tokensOut": 5, "cacheReads": 100, "cacheWrites": 20}
        self.request("<model>m1</model>", **counts)
        return self.entry("say", "completion_result", text).entry("ask", "completion_result")

    def run(self, command):
        return self.entry("ask", "command", command)

    def result(self, output, ok=True):
        return self.entry("say", "command_output" if ok else "error", output).request()

    def edit(self, path, old, new, ok=True):
        blocks = f"<<<<<<< SEARCH\n:start_line:1\n-------\n{old}\n=======\n{new}\n>>>>>>> REPLACE"
        self.entry("ask", "tool", {"tool": "appliedDiff", "path": path, "diff": blocks})
        return (self if ok else self.entry("say", "diff_error")).request()

    def refuse(self):
        return self.request('{"status":"denied","message":"The user denied this operation."}')


AGENTS = [
    ClineSession,
    ContinueSession,
    CrushSession,
    DroidSession,
    GooseSession,
    KimiSession,
    OpenHandsSession,
    VibeSession,
    ZedThread,
    RooTask,
]

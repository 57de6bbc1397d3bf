"""Builders of agents' files, git repositories and running processes in a scratch home."""

import json
import os
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from backtrail.base.processes import start_ticks

HOUR = 3600
DAY = 24 * HOUR


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
    command = ["git", *identity, "-C", str(folder), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class Transcript:
    """Each record is one second after the last. Methods return the transcript, so they chain."""

    def __init__(self, path, session_id, cwd, ago):
        self.path, self.id, self.cwd = Path(path), session_id, str(cwd)
        time.sleep(0.001)  # times are in milliseconds, and sessions that tie are listed by their random ids
        self.clock = time.time() - ago
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()

    def tick(self):
        self.clock += 1
        return iso(self.clock)

    def append(self, content):
        with self.path.open("ab") as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return self

    def write(self, record):
        return self.append(json.dumps(record) + "\n")

    def later(self):
        """Carry on from now."""
        self.clock = time.time()
        return self

    def backdate(self):
        """Give the file the time of its last record, as if it had been written then."""
        os.utime(self.path, (self.clock, self.clock))
        return self


class ClaudeTranscript(Transcript):
    branch = "main"
    chain = None

    def linked(self):
        """From here on each row names its parent, which a rewind needs."""
        self.chain = [None]
        return self

    def rewind(self, rows):
        del self.chain[-rows:]
        return self

    def queue(self, operation, content=None):
        change = {"operation": operation, "timestamp": self.tick(), "content": content}
        return self.write({"type": "queue-operation", **change})

    def row(self, kind, **fields):
        common = {"uuid": str(uuid.uuid4()), "timestamp": self.tick(), "sessionId": self.id, "cwd": self.cwd}
        if self.chain:
            common["parentUuid"] = self.chain[-1]
            self.chain.append(common["uuid"])
        return {"type": kind, **common, "gitBranch": self.branch, "isSidechain": False, **fields}

    def user_row(self, content, **fields):
        return self.row("user", message={"role": "user", "content": content}, **fields)

    def assistant_row(
        self, block, *, stop="end_turn", message_id=None, model="claude-test", usage=None, **fields
    ):
        message = {
            "id": message_id or f"msg_{uuid.uuid4().hex}",
            "model": model,
            "content": [block],
            "stop_reason": stop,
            "usage": usage,
        }
        return self.row("assistant", message=message, **fields)

    def prompt(self, content, **fields):
        return self.write(self.user_row(content, **fields))

    def reply(self, text, **options):
        return self.write(self.assistant_row({"type": "text", "text": text}, **options))

    def call(self, name, **arguments):
        """A tool call with no result yet."""
        self.last_call = f"toolu_{uuid.uuid4().hex[:24]}"
        block = {"type": "tool_use", "id": self.last_call, "name": name, "input": arguments}
        return self.write(self.assistant_row(block, stop="tool_use"))

    def result(self, output="", *, failed=False, **fields):
        block = {"type": "tool_result", "tool_use_id": self.last_call, "content": output, "is_error": failed}
        return self.prompt([block], **fields)

    def shell(self, command, output="", *, failed=False):
        return self.call("Bash", command=command).result(output, failed=failed)

    def edit(self, path, *, failed=False, old="", new=""):
        path = os.path.join(self.cwd, path)
        return self.call("Edit", file_path=path, old_string=old, new_string=new).result(failed=failed)

    def refuse(self, words=None):
        """Turn down the last call. With words the turn goes on."""
        output = "The user doesn't want to proceed with this tool use. The tool use was rejected."
        if words:
            return self.result(f"{output} To tell you how to proceed, the user said:\n{words}", failed=True)
        self.result(output, failed=True, toolDenialByPerson=True)
        return self.prompt([{"type": "text", "text": "[Request interrupted by user for tool use]"}])

    def todos(self, **statuses):
        """Keyword names are the texts, with `_` for a space."""
        listed = [{"content": text.replace("_", " "), "status": status} for text, status in statuses.items()]
        return self.call("TodoWrite", todos=listed).result()

    def plan(self, markdown):
        return self.call("ExitPlanMode", plan=markdown).result("User has approved your plan.")

    def title(self, text, *, by_user=False):
        kind, name = ("custom-title", "customTitle") if by_user else ("ai-title", "aiTitle")
        return self.write({"type": kind, name: text, "sessionId": self.id})

    def api_error(self, text, error="rate_limit"):
        return self.reply(text, model="<synthetic>", isApiErrorMessage=True, error=error)

    def subagent(self, task, reply=None):
        agent_id = uuid.uuid4().hex[:17]
        path = self.path.with_suffix("") / "subagents" / f"agent-{agent_id}.jsonl"
        child = ClaudeTranscript(path, agent_id, self.cwd, time.time() - self.clock)
        child.prompt(task, isSidechain=True, sessionId=self.id)
        return child.reply(reply, isSidechain=True, sessionId=self.id) if reply else child

    def fork(self, *, marked=True, keep_session_id=False):
        fork_id = str(uuid.uuid4())
        copy = ClaudeTranscript(
            self.path.with_name(f"{fork_id}.jsonl"), fork_id, self.cwd, time.time() - self.clock
        )
        copy.chain = self.chain and list(self.chain)
        for row in map(json.loads, self.path.read_bytes().splitlines()):
            link = {"forkedFrom": {"sessionId": self.id}} if marked else {}
            copy.write(row | link | ({} if keep_session_id else {"sessionId": fork_id}))
        return copy


class CodexTranscript(Transcript):
    """The paginated shape. Use `record` and `event` for the others."""

    ordinal = -1

    def record(self, kind, /, **payload):
        self.ordinal += 1
        return self.write(
            {"timestamp": self.tick(), "ordinal": self.ordinal, "type": kind, "payload": payload}
        )

    def rewind(self, last_kept):
        """The new file in which the thread goes on after the record with that ordinal."""
        path = self.path.with_name(f"rollout-2026-03-01T10-00-00-{self.id}_{uuid.uuid4()}.jsonl")
        segment = CodexTranscript(path, self.id, self.cwd, time.time() - self.clock - 1)
        segment.ordinal = last_kept
        base = {"thread_id": self.path.stem[-36:], "end_ordinal_exclusive": last_kept + 1}
        meta = {"id": self.id, "cwd": self.cwd, "timestamp": iso(segment.clock), "history_mode": "paginated"}
        return segment.record("session_meta", **meta, history_base=base)

    def event(self, kind, **payload):
        return self.record("event_msg", type=kind, **payload)

    def item(self, kind, **fields):
        return self.event("item_completed", item={"type": kind, "id": uuid.uuid4().hex, **fields})

    def message(self, role, text):
        return self.record(
            "response_item", type="message", role=role, content=[{"type": "input_text", "text": text}]
        )

    def prompt(self, text):
        self.event("task_started", started_at=int(self.clock)).message("user", text)
        return self.item("UserMessage", content=[{"type": "text", "text": text}])

    def reply(self, text):
        self.item("AgentMessage", content=[{"type": "Text", "text": text}], phase="final_answer")
        return self.message("assistant", text).event("task_complete", last_agent_message=text)

    def script(self, source):
        """An `exec` call with no output yet."""
        self.last_call = f"call_{uuid.uuid4().hex[:24]}"
        return self.record(
            "response_item", type="custom_tool_call", name="exec", input=source, call_id=self.last_call
        )

    def call(self, name, **arguments):
        self.last_call = f"call_{uuid.uuid4().hex[:24]}"
        request = {"name": name, "arguments": json.dumps(arguments), "call_id": self.last_call}
        return self.record("response_item", type="function_call", **request)

    def result(self, output="Script completed"):
        return self.record(
            "response_item", type="function_call_output", call_id=self.last_call, output=output
        )

    def shell(self, command, output="", *, failed=False):
        self.script(f"text(await tools.exec_command({json.dumps({'cmd': command})}));")
        ran = {
            "command": ["/bin/bash", "-lc", command],
            "aggregated_output": output,
            "exit_code": int(failed),
        }
        return self.item("CommandExecution", **ran).result()

    def edit(self, path):
        patch = f"*** Begin Patch\n*** Update File: {path}\n*** End Patch"
        self.script(f"text(await tools.apply_patch({json.dumps(patch)}));")
        changes = {os.path.join(self.cwd, path): {"type": "update"}}
        return self.item("FileChange", changes=changes, status="completed").result()


class History:
    def __init__(self, home):
        self.home = home
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()

    def project(self, name="shop"):
        folder = self.home / "code" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def repository(self, name="shop"):
        folder = self.project(name)
        (folder / "README.md").write_text(f"# {name}\n")
        git(folder, "init")
        git(folder, "add", ".")
        git(folder, "commit", "-m", "Start")
        return folder

    def claude(self, prompt=None, reply=None, *, cwd=None, ago=HOUR, session_id=None):
        session_id, cwd = session_id or str(uuid.uuid4()), cwd or self.project()
        folder = "".join(c if c.isascii() and c.isalnum() else "-" for c in str(cwd))[-200:]
        transcript = ClaudeTranscript(
            self.home / ".claude/projects" / folder / f"{session_id}.jsonl", session_id, cwd, ago
        )
        return _begin(transcript, prompt, reply)

    def codex(self, prompt=None, reply=None, *, cwd=None, ago=HOUR, session_id=None, **meta):
        session_id, cwd = session_id or str(uuid.uuid4()), cwd or self.project()
        path = self.home / ".codex/sessions/2026/03/01" / f"rollout-2026-03-01T10-00-00-{session_id}.jsonl"
        transcript = CodexTranscript(path, session_id, cwd, ago)
        meta = {"history_mode": "paginated", "git": {"branch": "main"}, **meta}
        transcript.record(
            "session_meta", id=session_id, cwd=str(cwd), timestamp=iso(transcript.clock), **meta
        )
        return _begin(transcript, prompt, reply)

    def process(self, **options):
        """A real process that ends with the test."""
        process = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(900)"], **options)
        self._processes.append(process)
        return process

    def run_claude(self, transcript, status, waiting_for=None, *, since_ago=120, process=None, **fields):
        """Write the status file of a running Claude Code. Pass the returned process to change its state."""
        process = process or self.process()
        now = time.time()
        record = {
            "pid": process.pid,
            "sessionId": transcript.id,
            "cwd": transcript.cwd,
            "startedAt": int(now * 1000),
            "procStart": start_ticks(process.pid),
            "kind": "interactive",
            "status": status,
            "waitingFor": waiting_for,
            "statusUpdatedAt": int((now - since_ago) * 1000),
        }
        folder = self.home / ".claude" / "sessions"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{process.pid}.json").write_text(json.dumps(record | fields))
        return process


def _begin(transcript, prompt, reply):
    if prompt:
        transcript.prompt(prompt)
    return transcript.reply(reply) if reply else transcript

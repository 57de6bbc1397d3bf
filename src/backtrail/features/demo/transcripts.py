"""Writing sessions in the agents' own formats."""

import difflib
import json
import os
import time
import uuid
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import psutil

from backtrail.features.demo import repositories

_SECONDS_PER_RECORD = 20


def session_id(title: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, title))


class Script(ABC):
    """Collects records; `save` dates them so that the last one is `minutes_ago` old."""

    def __init__(self, home: Path, cwd: Path, branch: str, title: str) -> None:
        self.home, self.cwd, self.branch, self.title = home, cwd, branch, title
        self.id = session_id(title)
        self.records: list[dict[str, Any]] = []

    @abstractmethod
    def _path(self) -> Path: ...

    @abstractmethod
    def shell(self, command: str, output: str) -> Self: ...

    def commit(self, message: str) -> Self:
        return self.shell(f'git add . && git commit -m "{message}"', repositories.commit(self.cwd, message))

    def _call_id(self) -> str:
        return f"{self.id}-{len(self.records)}"

    def _tokens(self) -> tuple[int, int, int]:
        """New input, cached input and output for the next request. The conversation grows with each."""
        return 9000 + 700 * (len(self.records) % 5), 18000 + 9000 * len(self.records), 40 * len(self.title)

    def save(self, minutes_ago: float) -> Self:
        self.ended = time.time() - minutes_ago * 60
        path = self._path()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as file:
            for place, record in enumerate(self.records, 1 - len(self.records)):
                stamp = datetime.fromtimestamp(self.ended + place * _SECONDS_PER_RECORD, UTC).isoformat()
                print(json.dumps({"timestamp": stamp, **record}), file=file)
        return self


class ClaudeScript(Script):
    def _path(self) -> Path:
        return self.home / ".claude" / "projects" / self.cwd.name / f"{self.id}.jsonl"

    def _row(self, role: str, content: Any, **fields: Any) -> Self:
        if not self.records:
            self.records.append({"type": "ai-title", "aiTitle": self.title})
        place = {
            "uuid": self._call_id(),
            "sessionId": self.id,
            "cwd": str(self.cwd),
            "gitBranch": self.branch,
        }
        message = {"role": role, "content": content}
        if role == "assistant":
            names = ("cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
            usage = {"input_tokens": 6, **dict(zip(names, self._tokens(), strict=True))}
            message |= {"model": "claude-sonnet-4-5", "usage": usage}
        self.records.append({"type": role, **place, "message": message, **fields})
        return self

    def ask(self, text: str) -> Self:
        return self._row("user", text)

    def say(self, text: str, **fields: Any) -> Self:
        return self._row("assistant", [{"type": "text", "text": text}], **fields)

    def call(self, name: str, output: str | None = "", *, failed: bool = False, **arguments: Any) -> Self:
        """With no `output`, the call is left unanswered."""
        call_id = self._call_id()
        self._row("assistant", [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}])
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}
        return self if output is None else self._row("user", [result])

    def shell(self, command: str, output: str) -> Self:
        return self.call("Bash", output, command=command)

    def edit(self, name: str, content: str) -> Self:
        path = str(self.cwd / name)
        if (before := repositories.replace_file(self.cwd / name, content)) is None:
            return self.call("Write", file_path=path, content=content)
        return self.call("Edit", file_path=path, old_string=before, new_string=content)

    def todos(self, statuses: dict[str, str]) -> Self:
        return self.call(
            "TodoWrite", todos=[{"content": text, "status": state} for text, state in statuses.items()]
        )

    def running(self, status: str, waiting_for: str | None = None) -> None:
        """This process stands in for the agent, so the session is live for as long as the demo runs."""
        record = {
            "pid": os.getpid(),
            "sessionId": self.id,
            "cwd": str(self.cwd),
            "startedAt": psutil.Process().create_time() * 1000,
            "status": status,
            "waitingFor": waiting_for,
            "statusUpdatedAt": self.ended * 1000,
        }
        folder = self.home / ".claude" / "sessions"
        folder.mkdir(exist_ok=True)
        (folder / f"{self.id}.json").write_text(json.dumps(record), encoding="utf-8")


class CodexScript(Script):
    def _path(self) -> Path:
        return self.home / ".codex" / "sessions" / f"rollout-{self.id}.jsonl"

    def _record(self, kind: str, **payload: Any) -> Self:
        self.records.append({"type": kind, "payload": payload})
        return self

    def _item(self, kind: str, **fields: Any) -> Self:
        if kind != "UserMessage":
            new, cached, output = self._tokens()
            usage = {"input_tokens": new + cached, "cached_input_tokens": cached, "output_tokens": output}
            self._record("token_usage_record", response_id=self._call_id(), model="gpt-5-codex", usage=usage)
        return self._record(
            "event_msg", type="item_completed", item={"type": kind, "id": self._call_id(), **fields}
        )

    def ask(self, text: str) -> Self:
        if not self.records:
            self._record("session_meta", id=self.id, cwd=str(self.cwd), git={"branch": self.branch})
        return self._record("event_msg", type="task_started")._item("UserMessage", content=[{"text": text}])

    def say(self, text: str) -> Self:
        return self._item("AgentMessage", content=[{"text": text}])._record("event_msg", type="task_complete")

    def shell(self, command: str, output: str, *, failed: bool = False) -> Self:
        return self._item(
            "CommandExecution", command=command, aggregated_output=output, exit_code=int(failed)
        )

    def edit(self, name: str, content: str) -> Self:
        change = {"type": "add", "content": content}
        if before := repositories.replace_file(self.cwd / name, content):
            _, _, *hunks = difflib.unified_diff(before.splitlines(True), content.splitlines(True))
            change = {"type": "update", "unified_diff": "".join(hunks)}
        return self._item("FileChange", changes={str(self.cwd / name): change}, status="completed")

    def hit_limit(self) -> Self:
        window = {"window_minutes": 7 * 24 * 60, "used_percent": 100, "resets_in_seconds": 8 * 3600}
        self._record("event_msg", type="token_count", rate_limits={"secondary": window})
        error = {
            "message": "Usage limit reached. Try again in 8 hours.",
            "codex_error_info": "usage_limit_exceeded",
        }
        return self._record("event_msg", type="task_complete", error=error)

    def save(self, minutes_ago: float) -> Self:
        super().save(minutes_ago)
        with (self.home / ".codex" / "session_index.jsonl").open("a", encoding="utf-8") as index:
            print(json.dumps({"id": self.id, "thread_name": self.title}), file=index)
        return self

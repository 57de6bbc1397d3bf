"""Writing sessions in the agents' own formats."""

import json
import os
import time
import uuid
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import psutil

_SECONDS_PER_RECORD = 20


class Script(ABC):
    """Collects records; `save` dates them so that the last one is `minutes_ago` old."""

    def __init__(self, home: Path, cwd: Path, branch: str, title: str) -> None:
        self.home, self.cwd, self.branch, self.title = home, cwd, branch, title
        self.id = str(uuid.uuid5(uuid.NAMESPACE_URL, title))
        self.records: list[dict[str, Any]] = []

    @abstractmethod
    def _path(self) -> Path: ...

    def _call_id(self) -> str:
        return f"{self.id}-{len(self.records)}"

    def _touch(self, name: str) -> str:
        path = self.cwd / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{self.title}\n", encoding="utf-8")
        return str(path)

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
        self.records.append({"type": role, **place, "message": {"role": role, "content": content}, **fields})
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

    def edit(self, name: str) -> Self:
        return self.call("Edit", file_path=self._touch(name))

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

    def edit(self, name: str) -> Self:
        return self._item("FileChange", changes={self._touch(name): {}}, status="completed")

    def hit_limit(self) -> Self:
        error = {
            "message": "Usage limit reached. Try again in 3 hours.",
            "codex_error_info": "usage_limit_exceeded",
        }
        return self._record("event_msg", type="task_complete", error=error)

    def save(self, minutes_ago: float) -> Self:
        super().save(minutes_ago)
        with (self.home / ".codex" / "session_index.jsonl").open("a", encoding="utf-8") as index:
            print(json.dumps({"id": self.id, "thread_name": self.title}), file=index)
        return self

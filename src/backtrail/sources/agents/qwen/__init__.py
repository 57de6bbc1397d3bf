"""Qwen Code: `~/.qwen`, or `$QWEN_HOME`."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from backtrail.model import Check, Session
from backtrail.sources.base import LiveSignal, Reading, Ref, Source, Warn
from backtrail.sources.events import Event, Facts, Title, TodoList
from backtrail.sources.readers.files import entries, file_ref, fingerprint, read_side_json
from backtrail.sources.readers.settings_files import folder_setting
from backtrail.sources.readers.values import mapping, text, todos

_AGENT_PREFIX = "agent-"


class Whereabouts(NamedTuple):
    """`side_file` holds a session's todos, or a subagent's description."""

    side_file: str
    parent_id: str | None = None
    archived: bool = False


class Qwen(Source):
    name = "qwen"
    label = "Qwen Code"
    programs = ("qwen",)
    agent_shell_id = "qwen-code"

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("QWEN_HOME", ".qwen")

    @cached_property
    def runtime_folder(self) -> Path:
        return (
            self.root.variable("QWEN_RUNTIME_DIR")
            or folder_setting(self.folder / "settings.json", "advanced.runtimeOutputDir", self.root.home)
            or self.folder
        )

    def folders(self) -> list[Path]:
        return [self.runtime_folder / "projects"]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for session_id, path, where in self._transcripts(warn):
            if ref := file_ref(session_id, path, warn, extra=fingerprint(where.side_file), hint=where):
                yield ref

    def _transcripts(self, warn: Warn) -> Iterator[tuple[str, str, Whereabouts]]:
        for project in entries(self.folders()[0], warn):
            for below, archived in (("chats", False), (os.path.join("chats", "archive"), True)):
                for stem, path in _json_lines(os.path.join(project.path, below), warn):
                    todo_file = os.path.join(self.runtime_folder, "todos", f"{stem}.json")
                    yield stem, path, Whereabouts(todo_file, archived=archived)
            for parent in entries(os.path.join(project.path, "subagents"), warn):
                for stem, path in _json_lines(parent.path, warn):
                    meta_file = os.path.join(parent.path, f"{stem}.meta.json")
                    yield stem.removeprefix(_AGENT_PREFIX), path, Whereabouts(meta_file, parent.name)

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        from backtrail.sources.agents.qwen.transcript import Transcript

        where: Whereabouts = ref.hint
        yield from Transcript(reading, where.parent_id).events(ref.path)
        yield Facts(archived=where.archived)
        side = mapping(read_side_json(where.side_file))
        if where.parent_id:
            yield Title(text(side.get("description")))
        elif isinstance(side.get("todos"), list):
            yield TodoList(todos(side["todos"], "content"))

    def live(self) -> Iterable[LiveSignal] | None:
        if not (self.folder / "sessions").is_dir():
            return None  # older clients leave no pid files
        from backtrail.sources.agents.qwen.live import running_sessions

        return running_sessions(self.folder / "sessions", self.folders()[0])

    def checks(self) -> Iterator[Check]:
        from backtrail.sources.agents.qwen.transcript import EXPECTED_FIELDS
        from backtrail.sources.readers.format_checks import check_files

        return check_files(self.name, self.label, self.scan(lambda _: None), EXPECTED_FIELDS)

    def resume_argv(self, session: Session) -> list[str]:
        profile = ["env", f"QWEN_HOME={self.folder}"] if self.root.configured and not session.host else []
        return [*profile, "qwen", "--resume", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["qwen", f"--prompt-interactive={prompt}"]


def _json_lines(folder: str, warn: Warn) -> Iterator[tuple[str, str]]:
    """Transcripts by stem. Side files such as `ID.ledger.jsonl` have a second dot."""
    for entry in entries(folder, warn):
        stem = entry.name.removesuffix(".jsonl")
        if stem != entry.name and ("." not in stem or stem.startswith(_AGENT_PREFIX)):
            yield stem, entry.path

"""Pi: `~/.pi/agent`, or `$PI_CODING_AGENT_DIR`."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from backtrail.errors import SourceError
from backtrail.model import Check, Session
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.files import entries, file_ref
from backtrail.sources.readers.settings_files import folder_setting
from backtrail.sources.readers.values import text

_ID_IN_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+)\.jsonl")


class Pi(Source):
    name = "pi"
    label = "Pi"
    programs = ("pi",)
    agent_shell_id = "pi"

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("PI_CODING_AGENT_DIR", ".pi/agent")

    @cached_property
    def _chosen_folder(self) -> Path | None:
        return self.root.variable("PI_CODING_AGENT_SESSION_DIR") or folder_setting(
            self.folder / "settings.json", "sessionDir", self.root.home
        )

    def folders(self) -> list[Path]:
        usual = self.folder / "sessions"
        if self.root.folder and not usual.is_dir():
            usual = self.folder  # a folder that was given to `--session-dir`
        return [self._chosen_folder or usual]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for path in _transcripts(str(self.folders()[0]), warn, set()):
            if (found := session_id(path)) and (ref := file_ref(found, path, warn)):
                yield ref

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        from backtrail.sources.agents.pi.transcript import Transcript

        return Transcript(reading).events(ref.path)

    def checks(self) -> Iterator[Check]:
        from backtrail.sources.agents.pi.transcript import EXPECTED_FIELDS
        from backtrail.sources.readers.format_checks import check_files

        return check_files(self.name, self.label, self.scan(lambda _: None), EXPECTED_FIELDS)

    def resume_argv(self, session: Session) -> list[str]:
        is_elsewhere = self.root.configured and not session.host
        variable = "PI_CODING_AGENT_SESSION_DIR" if self.folders() == [self.folder] else "PI_CODING_AGENT_DIR"
        profile = ["env", f"{variable}={self.folder}"] if is_elsewhere else []
        return [*profile, "pi", "--session", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        # Even after `--`, an argument that starts with `@` names a file.
        return ["pi", "--", f" {prompt}" if prompt.startswith("@") else prompt]


def session_id(path: str) -> str | None:
    """From the file's name, or else its header. None if it is not a session."""
    if in_name := _ID_IN_NAME.fullmatch(path.replace("\\", "/").rpartition("/")[2]):
        return in_name[1]
    from backtrail.sources.readers.jsonl import read_objects

    try:
        header = next(read_objects(path, Reading()), {}) if os.path.isfile(path) else {}
    except (OSError, SourceError):
        return Path(path).stem  # the read that follows reports it
    return text(header.get("id")) or None if header.get("type") == "session" else None


def _transcripts(folder: str, warn: Warn, visited: set[str]) -> Iterator[str]:
    for entry in entries(folder, warn):
        if entry.name.endswith(".jsonl"):
            yield entry.path
        elif entry.is_dir():
            if entry.is_symlink():
                if (target := os.path.realpath(entry)) in visited:
                    continue
                visited.add(target)
            yield from _transcripts(entry.path, warn, visited)

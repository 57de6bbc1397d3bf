"""OpenCode: `~/.local/share/opencode`, or `$XDG_DATA_HOME/opencode`."""

import os
from collections.abc import Iterator
from pathlib import Path

from backtrail.errors import SourceError
from backtrail.model import Check, Session
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.files import entries

_USUAL_DATABASE = "opencode.db"


class OpenCode(Source):
    name = "opencode"
    label = "OpenCode"
    programs = ("opencode", "opencode.exe", ".opencode")
    agent_shell_id = "opencode"

    @property
    def folder(self) -> Path:
        data = self.root.variable("XDG_DATA_HOME") or self.root.home / ".local" / "share"
        return self.root.folder or data / "opencode"

    @property
    def _named_database(self) -> Path | None:
        name = self.root.env.get("OPENCODE_DB", "").strip()
        return self.folder / name if name and name != ":memory:" else None

    def folders(self) -> list[Path]:
        named = self._named_database
        return list(dict.fromkeys([self.folder, *([named.parent] if named else [])]))

    def _databases(self, warn: Warn) -> list[str]:
        if named := self._named_database:
            return [str(named)] if os.path.lexists(named) else []
        return [
            entry.path
            for entry in entries(self.folder, warn)
            if entry.name == _USUAL_DATABASE
            or (entry.name.startswith("opencode-") and entry.name.endswith(".db"))
        ]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        listed: set[str] = set()
        for path in self._databases(warn):
            from backtrail.sources.agents.opencode.database import list_sessions

            try:
                refs = list_sessions(path)
            except SourceError as error:
                warn(str(error))
            else:
                listed.update(ref.id for ref in refs)
                yield from refs
        if (self.folder / "storage").is_dir():
            from backtrail.sources.agents.opencode.storage import list_files

            yield from list_files(self.folder / "storage", listed, warn)

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        from backtrail.sources.agents.opencode.conversation import conversation_events
        from backtrail.sources.agents.opencode.database import load_session
        from backtrail.sources.agents.opencode.storage import load_files

        load = load_files if ref.path.endswith(".json") else load_session
        return conversation_events(load(ref, reading))

    def checks(self) -> Iterator[Check]:
        from backtrail.sources.agents.opencode.checks import checks

        return checks(self.name, self.label, self._databases(lambda _: None), self.folder / "storage")

    def resume_argv(self, session: Session) -> list[str] | None:
        path = Path(session.source_path or _USUAL_DATABASE)
        if path.suffix == ".json" and self._databases(lambda _: None):
            return None  # a client that has a database does not see the older files
        database = None if path.suffix == ".json" else path
        profile = self.root.env_prefix(session, "OPENCODE_DB", database, always=path.name != _USUAL_DATABASE)
        return [*profile, "opencode", "--session", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["opencode", f"--prompt={prompt}"]

"""OpenCode: `~/.local/share/opencode`, or `$XDG_DATA_HOME/opencode`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from backtrail.errors import SourceError
from backtrail.model import Check, Session
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.files import entries
from backtrail.sources.registration import Registration


class OpenCode(Source):
    """Its folder, database, variable and program all go by `name`, as do those of its forks."""

    name = "opencode"
    label = "OpenCode"
    version = 2
    programs: ClassVar[tuple[str, ...]] = ("opencode", "opencode.exe", ".opencode")
    service_commands = ("service",)
    agent_shell_id: ClassVar[str | None] = "opencode"

    @property
    def folder(self) -> Path:
        return self.root.folder or self.root.xdg_data() / self.name

    @property
    def _variable(self) -> str:
        return f"{self.name.upper()}_DB"

    @property
    def _named_database(self) -> Path | None:
        name = self.root.env.get(self._variable, "").strip()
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
            if entry.name == f"{self.name}.db"
            or (entry.name.startswith(f"{self.name}-") and entry.name.endswith(".db"))
        ]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        listed: set[str] = set()
        for path in self._databases(warn):
            from backtrail.sources.agents.opencode.database import list_sessions

            try:
                refs, unread = list_sessions(path, self.name)
            except SourceError as error:
                warn(str(error))
            else:
                if unread:
                    warn(f"in {path}, {unread}. Upgrade backtrail, or report this.")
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
        usual = f"{self.name}.db"
        path = Path(session.source_path or usual)
        if path.suffix == ".json" and self._databases(lambda _: None):
            return None  # a client that has a database does not see the older files
        database = None if path.suffix == ".json" else path
        profile = self.root.env_prefix(session, self._variable, database, always=path.name != usual)
        return [*profile, self.name, "--session", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return [self.name, f"--prompt={prompt}"]

    def registration(self) -> Registration:
        """In version 1's form, which version 2 reads too."""
        folder = self.root.xdg_config() / self.name
        with_comments = folder / f"{self.name}.jsonc"
        return Registration(
            label=self.label,
            servers_file=with_comments if with_comments.exists() else folder / f"{self.name}.json",
            servers_key="mcp",
            server_fields={"type": "local"},
            args_key=None,
            env_key="environment",
            allows_comments=True,
            skills_folder=folder / "skills" if self.name == "opencode" else None,
        )

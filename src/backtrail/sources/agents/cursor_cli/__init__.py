"""Cursor's terminal agent: `~/.cursor`, or `$CURSOR_CONFIG_DIR`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail.model import Check, Session
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.cursor_common.layout import (
    META_FILE,
    STORE_FILE,
    cli_folders,
    cli_sessions,
    mirrors,
)
from backtrail.sources.readers.files import file_ref, fingerprint


class CursorCli(Source):
    name = "cursor-cli"
    label = "Cursor CLI"
    version = 2
    programs = ("cursor-agent",)
    agent_shell_id = "cursor"

    def folders(self) -> list[Path]:
        return cli_folders(self.root)

    def scan(self, warn: Warn) -> Iterator[Ref]:
        if not (sessions := list(cli_sessions(self.root, warn))):
            return
        from backtrail.sources.readers.sqlite import database_exists, database_fingerprint, last_written

        transcripts = mirrors(self.root, warn)
        for session in sessions:
            store, mirror = os.path.join(session.path, STORE_FILE), transcripts.get(session.name)
            ref = file_ref(session.name, store, warn)
            if ref:
                ref.fingerprint, ref.modified = database_fingerprint(store), last_written(store)
            elif mirror and not database_exists(store):
                ref = file_ref(session.name, mirror.path, warn)
            if ref:
                side_files = (os.path.join(session.path, META_FILE), *([mirror.path] if mirror else []))
                ref.fingerprint += "".join(map(fingerprint, side_files))
                ref.hint = (session.path, mirror)
                yield ref
        listed = {session.name: session.path for session in sessions}
        for subagent, mirror in transcripts.items():
            parent = None if subagent in listed else listed.get(mirror.parent_id or "")
            if parent and (ref := file_ref(subagent, mirror.path, warn, hint=(parent, mirror))):
                yield ref

    def read(self, ref: Ref, reading: Reading) -> Iterable[Event]:
        from backtrail.sources.agents.cursor_cli.session import session_events

        return session_events(self.root, ref, reading)

    def checks(self) -> Iterable[Check]:
        from backtrail.sources.agents.cursor_cli.checks import checks

        return checks(self.scan(lambda _: None))

    def resume_argv(self, session: Session) -> list[str] | None:
        # The agent needs the store, and finds it by a hash of the folder that it is started in.
        if not session.cwd or not (session.source_path or "").endswith(STORE_FILE):
            return None
        profile = self.root.env_prefix(session, "CURSOR_CONFIG_DIR", self.root.folder, always=True)
        # It is installed as `agent` too, but so is another vendor's program.
        return [*profile, "cursor-agent", "--resume", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["cursor-agent", "--", prompt]

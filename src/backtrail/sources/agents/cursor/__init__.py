"""The Cursor editor: its `User` folder, with the plans and transcripts in `~/.cursor`."""

import os
from collections.abc import Iterable
from pathlib import Path

from backtrail.model import Check, Session
from backtrail.sources.base import LiveSignal, Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.cursor_common.layout import data_folder
from backtrail.sources.readers.editors.folders import user_folders
from backtrail.sources.registration import HookPlace, Registration


class Cursor(Source):
    name = "cursor"
    label = "Cursor"
    version = 2
    owns_folders = False
    yields_to = "cursor-cli"

    @property
    def user_folders(self) -> list[Path]:
        return user_folders(self.root, ["Cursor"])

    def folders(self) -> list[Path]:
        return [*self.user_folders, data_folder(self.root) / "projects"]

    def scan(self, warn: Warn) -> Iterable[Ref]:
        if not any(map(_may_exist, self.folders())):
            return ()
        from backtrail.sources.agents.cursor.scan import conversations

        return conversations(self.root, self.user_folders, warn)

    def read(self, ref: Ref, reading: Reading) -> Iterable[Event]:
        from backtrail.sources.agents.cursor.session import session_events

        return session_events(self.root, self.user_folders, ref, reading)

    def live(self) -> Iterable[LiveSignal]:
        if not (present := list(filter(os.path.isdir, self.user_folders))):
            return ()
        from backtrail.sources.agents.cursor.live import running_conversations

        return running_conversations(present)

    def registration(self) -> Registration:
        folder = self.root.home / ".cursor"
        return Registration(
            label=self.label,
            servers_file=folder / "mcp.json",
            skills_folder=folder / "skills",
            hook=HookPlace(file=folder / "hooks.json", event="sessionStart", required={"version": 1}),
        )

    def checks(self) -> Iterable[Check]:
        from backtrail.sources.agents.cursor.checks import checks

        return checks(self.user_folders)

    def open_target(self, session: Session, prompt: str | None = None) -> list[str] | None:
        from backtrail.sources.readers.editors.workspaces import open_argv

        return open_argv("cursor", session)


def _may_exist(folder: Path) -> bool:
    """A folder that cannot be reached is scanned, so that it is reported rather than taken as empty."""
    try:
        os.stat(folder)
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True

"""Copilot Chat in VS Code, its Insiders build and VSCodium."""

from collections.abc import Iterable
from pathlib import Path

from backtrail.model import Check, Session
from backtrail.sources.agents.vscode.storage import chats
from backtrail.sources.base import LiveSignal, Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.editors.folders import user_folders

_PROGRAMS = {
    "Code": "code",
    "Code - Insiders": "code-insiders",
    "Code - OSS": "code-oss",
    "VSCodium": "codium",
    "VSCodium - Insiders": "codium-insiders",
}
_ELSEWHERE = (
    ".vscode-server/data/User",
    ".vscode-server-insiders/data/User",
    ".var/app/com.visualstudio.code/config/Code/User",
    ".var/app/com.vscodium.codium/config/VSCodium/User",
)


class VsCode(Source):
    name = "vscode"
    label = "VS Code"
    version = 2
    owns_folders = False

    def folders(self) -> list[Path]:
        elsewhere = [self.root.home / place for place in _ELSEWHERE]
        if portable := self.root.variable("VSCODE_PORTABLE"):
            elsewhere.append(portable / "user-data" / "User")
        return user_folders(self.root, list(_PROGRAMS), elsewhere)

    def scan(self, warn: Warn) -> Iterable[Ref]:
        return chats(self.folders(), warn)

    def read(self, ref: Ref, reading: Reading) -> Iterable[Event]:
        from backtrail.sources.agents.vscode.session import session_events

        return session_events(ref, reading)

    def live(self) -> Iterable[LiveSignal]:
        if not (refs := chats(self.folders(), lambda _: None)):
            return ()
        from backtrail.sources.agents.vscode.live import running_chats

        return running_chats(refs)

    def checks(self) -> Iterable[Check]:
        from backtrail.sources.agents.vscode.checks import checks

        return checks(self.folders())

    def start_argv(self, prompt: str) -> list[str]:
        return ["code", "chat", "--", prompt]

    def open_target(self, session: Session, prompt: str | None = None) -> list[str] | None:
        from backtrail.sources.readers.editors.workspaces import open_argv

        parts = reversed(Path(session.source_path or "").parts)
        usual = "code-insiders" if ".vscode-server-insiders" in (session.source_path or "") else "code"
        return open_argv(next((_PROGRAMS[part] for part in parts if part in _PROGRAMS), usual), session)

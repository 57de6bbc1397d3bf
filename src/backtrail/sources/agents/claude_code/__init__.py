"""Claude Code: `~/.claude`, or `$CLAUDE_CONFIG_DIR`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail.model import Check, Session
from backtrail.sources.agents.claude_code.folder import session_events, transcripts_in
from backtrail.sources.base import LiveSignal, Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.registration import AllowPlace, HookPlace, Registration


class ClaudeCode(Source):
    name = "claude-code"
    label = "Claude Code"
    programs = ("claude",)
    service_commands = ("mcp", "agents", "daemon", "doctor", "update", "install", "plugin")
    agent_shell_id = "claude-code"

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("CLAUDE_CONFIG_DIR", ".claude")

    def folders(self) -> list[Path]:
        return [self.folder / "projects"]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        return transcripts_in(self.folder, warn)

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        return session_events(self.folder, ref, reading)

    def live(self) -> Iterable[LiveSignal] | None:
        from backtrail.sources.agents.claude_code.live import running_sessions

        # Older versions write no status files.
        return running_sessions(self.folder) if os.path.isdir(self.folder / "sessions") else None

    def registration(self) -> Registration:
        folder = self.folder
        return Registration(
            label=self.label,
            # This one file lies beside the default folder, but inside a folder that the user named.
            servers_file=(self.root.variable("CLAUDE_CONFIG_DIR") or self.root.home) / ".claude.json",
            server_fields={"type": "stdio"},
            skills_folder=folder / "skills",
            hook=HookPlace(
                file=folder / "settings.json", event="SessionStart", matcher="startup|resume|clear"
            ),
            allow=AllowPlace(
                file=folder / "settings.json", keys=("permissions", "allow"), rule="mcp__backtrail__{tool}"
            ),
            status_line_file=folder / "settings.json",
        )

    def checks(self) -> Iterable[Check]:
        from backtrail.sources.agents.claude_code.checks import checks

        return checks(self.folder, self.scan(lambda _: None))

    def resume_argv(self, session: Session) -> list[str]:
        profile = self.root.env_prefix(session, "CLAUDE_CONFIG_DIR", self.folder)
        if session.live and (job := session.metadata.get("job_id")):
            return [*profile, "claude", "attach", job]
        return [*profile, "claude", "--resume", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["claude", "--", prompt]

    def open_target(self, session: Session, prompt: str | None = None) -> str | None:
        from urllib.parse import quote, urlencode

        if session.host or session.kind == "subagent":
            return None
        query = {"session": session.id} | ({"prompt": prompt} if prompt else {})
        return f"vscode://Anthropic.claude-code/open?{urlencode(query, quote_via=quote)}"

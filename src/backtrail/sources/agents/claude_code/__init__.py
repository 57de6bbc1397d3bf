"""Claude Code: `~/.claude`, or `$CLAUDE_CONFIG_DIR`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail.model import Check, Session
from backtrail.sources.base import LiveSignal, Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.files import entries, file_ref, fingerprint
from backtrail.sources.registration import AllowPlace, HookPlace, Registration

_AGENT_PREFIX = "agent-"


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
        task_lists = {entry.name: entry.path for entry in entries(self.folder / "tasks", warn)}
        for project in entries(self.folder / "projects", warn):
            listing = entries(project.path, warn)
            names = {entry.name for entry in listing}
            for entry in listing:
                stem = entry.name.removesuffix(".jsonl")
                if stem == entry.name:
                    yield from _subagents(os.path.join(entry.path, "subagents"), stem, warn)
                    continue
                side_files = (
                    [task.path for task in entries(task_lists[stem], warn)] if stem in task_lists else []
                )
                if stem in names:
                    side_files.append(os.path.join(project.path, stem, "custom-title.json"))
                extra = "".join(map(fingerprint, side_files))
                if ref := file_ref(stem.removeprefix(_AGENT_PREFIX), entry.path, warn, extra=extra):
                    yield ref

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        from backtrail.sources.agents.claude_code.side_files import side_events
        from backtrail.sources.agents.claude_code.transcript import Transcript

        is_subagent = os.path.basename(ref.path).startswith(_AGENT_PREFIX)
        transcript = Transcript(reading, ref.id, is_subagent=is_subagent)
        yield from transcript.events(ref.path)
        yield from side_events(self.folder, ref, transcript.state, reading, is_subagent=is_subagent)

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


def _subagents(folder: str, parent_id: str, warn: Warn) -> Iterator[Ref]:
    for entry in entries(folder, warn):
        if entry.name.startswith(_AGENT_PREFIX) and entry.name.endswith(".jsonl"):
            agent_id = entry.name.removeprefix(_AGENT_PREFIX).removesuffix(".jsonl")
            if ref := file_ref(agent_id, entry.path, warn, hint=parent_id):
                yield ref
        elif entry.is_dir(follow_symlinks=False):
            yield from _subagents(entry.path, parent_id, warn)

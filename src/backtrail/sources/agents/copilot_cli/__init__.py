"""GitHub Copilot CLI: `~/.copilot`, or `$COPILOT_HOME`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail.model import Check, Session
from backtrail.sources.base import LiveSignal, Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.files import entries, file_ref
from backtrail.sources.registration import Registration


class CopilotCli(Source):
    name = "copilot-cli"
    label = "Copilot CLI"
    version = 2
    programs = ("copilot",)
    agent_shell_id = "copilot"

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("COPILOT_HOME", ".copilot")

    def folders(self) -> list[Path]:
        return [self.folder / "session-state"]

    def scan(self, warn: Warn) -> list[Ref]:
        if not (refs := list(self._sessions(warn))):
            return []
        from backtrail.sources.agents.copilot_cli.subagents import subagent_refs

        return [*refs, *subagent_refs(refs, self.folder, self.root.cache)]

    def _sessions(self, warn: Warn) -> Iterator[Ref]:
        for entry in entries(self.folders()[0], warn):
            if entry.name.endswith(".jsonl"):
                ref = file_ref(entry.name.removesuffix(".jsonl"), entry.path, warn)
            elif entry.is_dir() and not entry.name.startswith("."):
                from backtrail.sources.agents.copilot_cli.side_files import side_fingerprint

                events = os.path.join(entry.path, "events.jsonl")
                ref = file_ref(entry.name, events, warn, extra=side_fingerprint(entry.path))
            else:
                continue
            if ref:
                yield ref

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        from backtrail.sources.agents.copilot_cli.side_files import side_events
        from backtrail.sources.agents.copilot_cli.subagents import subagent_events
        from backtrail.sources.agents.copilot_cli.transcript import Transcript
        from backtrail.sources.agents.copilot_cli.usage import recorded_requests

        if ref.hint:
            yield from subagent_events(ref, reading)
            yield from recorded_requests(self.folder, ref.hint.parent_id, ref.id, reading) or ()
            return
        requests = recorded_requests(self.folder, ref.id, None, reading)
        yield from Transcript(reading, ref.id, requests).events(ref.path)
        if os.path.basename(ref.path) == "events.jsonl":
            yield from side_events(Path(ref.path).parent, reading)

    def live(self) -> Iterable[LiveSignal]:
        if not self.folders()[0].is_dir():
            return ()
        from backtrail.sources.agents.copilot_cli.live import running_sessions

        return running_sessions(self.folder)

    def checks(self) -> Iterator[Check]:
        from backtrail.sources.agents.copilot_cli.checks import checks

        return checks(self.name, self.label, list(self._sessions(lambda _: None)))

    def resume_argv(self, session: Session) -> list[str]:
        profile = self.root.env_prefix(session, "COPILOT_HOME", self.folder)
        return [*profile, "copilot", f"--resume={session.id}"]

    def start_argv(self, prompt: str) -> list[str]:
        return ["copilot", f"--interactive={prompt}"]

    def registration(self) -> Registration:
        return Registration(
            label=self.label,
            servers_file=self.folder / "mcp-config.json",
            server_fields={"type": "local", "tools": ["*"]},
            skills_folder=self.folder / "skills",
        )

"""Kimi Code: `~/.kimi-code`, and the `~/.kimi` of the Python client that came before it."""

import os
from collections.abc import Iterator
from hashlib import md5
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from backtrail.model import Check, Session
from backtrail.sources.agents.kimi.wire import Wire, older_events
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event, Facts, Title, TodoList
from backtrail.sources.readers.files import entries, file_ref, fingerprint, read_side_json
from backtrail.sources.readers.format_checks import ExpectedFields, check_files
from backtrail.sources.readers.tail import latest_objects
from backtrail.sources.readers.values import mapping, mappings, moment, nested, text, todos
from backtrail.sources.registration import Registration

_EXPECTED_FIELDS = (
    ExpectedFields("type", "turn.prompt", ("input", "origin.kind", "time"), is_usual=True),
    ExpectedFields("type", "context.append_loop_event", ("event.type",)),
    ExpectedFields("type", "usage.record", ("usage.inputOther", "usage.output")),
)
_OLDER_FIELDS = (ExpectedFields("message.type", "TurnBegin", ("message.payload.user_input",), is_usual=True),)
_LATEST_RECORDS = 20
_MIGRATED_PREFIX = "ses_"


class Whereabouts(NamedTuple):
    """`older_wire` is the Python client's file: the session itself, or what `kimi migrate` copied it from."""

    state_file: str
    parent_id: str | None = None
    older_wire: str | None = None
    cwd: str | None = None


class Kimi(Source):
    name = "kimi"
    label = "Kimi Code"
    programs = ("kimi", "kimi-code")
    service_commands = ("mcp", "acp", "web")

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("KIMI_CODE_HOME", ".kimi-code")

    @property
    def older_folder(self) -> Path:
        return self.root.agent_folder("KIMI_SHARE_DIR", ".kimi")

    def folders(self) -> list[Path]:
        older = [self.older_folder] if os.path.isdir(self.older_folder) else []
        return [folder / "sessions" for folder in dict.fromkeys([self.folder, *older])]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        found = dict(self._older_sessions(warn))
        for _, session in _session_folders(self.folder, warn):
            # A migrated session keeps its id, and so its pins and turn numbers.
            session_id = session.name.removeprefix(_MIGRATED_PREFIX)
            state_file = os.path.join(session.path, "state.json")
            for agent in entries(os.path.join(session.path, "agents"), warn):
                wire = os.path.join(agent.path, "wire.jsonl")
                if agent.name == "main":
                    older = found[session_id][0] if session_id in found else None
                    found[session_id] = wire, Whereabouts(state_file, older_wire=older)
                else:
                    found[f"{agent.name}.{session_id}"] = wire, Whereabouts(state_file, session_id)
        for session_id, (wire, where) in found.items():
            extra = fingerprint(where.state_file) + (where.cwd or "")
            yield from filter(None, [file_ref(session_id, wire, warn, extra=extra, hint=where)])

    def _older_sessions(self, warn: Warn) -> Iterator[tuple[str, tuple[str, Whereabouts]]]:
        listed = mappings(nested(read_side_json(self.older_folder / "kimi.json"), "work_dirs"))
        paths = (text(each.get("path")) for each in listed)
        by_hash = {md5(path.encode(), usedforsecurity=False).hexdigest(): path for path in paths}
        for project, session in _session_folders(self.older_folder, warn):
            if os.path.lexists(wire := os.path.join(session.path, "wire.jsonl")):
                state_file = os.path.join(session.path, "state.json")
                yield session.name, (wire, Whereabouts(state_file, None, wire, by_hash.get(project)))

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        where: Whereabouts = ref.hint
        state = mapping(read_side_json(where.state_file))
        origin = text(state.get("forkedFrom")).removeprefix(_MIGRATED_PREFIX)
        facts = Facts(
            cwd=where.cwd or text(state.get("cwd")) or text(state.get("workDir")),
            parent_id=where.parent_id,
            forked_from=None if where.parent_id else origin,
        )
        if where.older_wire == ref.path:
            yield facts
            yield from older_events(ref.path, ref.id, reading)
            if isinstance(state.get("todos"), list):
                yield TodoList(todos(state["todos"], "title"))
        else:
            # A fork copies the subagents too.
            copied_until = moment(state.get("createdAt")) if origin else None
            yield from Wire(reading, ref.id, facts, where.older_wire, copied_until).events(ref.path)
        if not where.parent_id:
            yield Facts(archived=state.get("archived") is True)
            if (title := text(state.get("title")) or text(state.get("custom_title"))) != "New Session":
                yield Title(title, by_user=state.get("isCustomTitle") is True)

    def waits_for(self, path: str) -> str | None:
        for record in islice(latest_objects(path), _LATEST_RECORDS):
            if record.get("type") == "interaction.request":
                return "permission prompt" if record.get("kind") == "approval" else "asked a question"
            if record.get("type") in (
                "interaction.resolved",
                "turn.prompt",
                "turn.ended",
                "runtime.set_binding",
            ):
                break
        return None

    def checks(self) -> Iterator[Check]:
        refs = list(self.scan(lambda _: None))
        if newer := [ref for ref in refs if not ref.hint.older_wire]:
            return check_files(self.name, self.label, newer, _EXPECTED_FIELDS)
        return check_files(
            self.name, self.label, [ref for ref in refs if ref.hint.older_wire == ref.path], _OLDER_FIELDS
        )

    def resume_argv(self, session: Session) -> list[str]:
        wire = Path(session.source_path or "")
        if wire.parts[-3:-1] == ("agents", "main"):
            profile, own_id = self.root.env_prefix(session, "KIMI_CODE_HOME", self.folder), wire.parts[-4]
        else:
            profile, own_id = self.root.env_prefix(session, "KIMI_SHARE_DIR", self.older_folder), session.id
        return [*profile, "kimi", "--session", own_id]

    def registration(self) -> Registration:
        has_only_older = self.older_folder.is_dir() and not self.folder.is_dir()
        folder = self.older_folder if has_only_older else self.folder
        return Registration(label=self.label, servers_file=folder / "mcp.json")


def _session_folders(folder: Path, warn: Warn) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each with the name of its project's folder."""
    for project in entries(folder / "sessions", warn):
        for session in [] if project.name.startswith(".") else entries(project.path, warn):
            if not session.name.startswith("."):
                yield project.name, session

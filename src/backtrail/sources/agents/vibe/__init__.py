"""Mistral Vibe: `~/.vibe/logs/session`, or the same under `$VIBE_HOME`."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from backtrail.base.log import log_ignored
from backtrail.base.paths import expand
from backtrail.base.processes import is_same_process
from backtrail.errors import SourceError
from backtrail.model import Check, Session
from backtrail.model import LiveState as LiveState
from backtrail.sources.agents.vibe.conversation import entry_events, older_events
from backtrail.sources.agents.vibe.projection import load_projection
from backtrail.sources.base import LiveSignal, Reading, Ref, Source, Warn
from backtrail.sources.events import Event, Facts, Title
from backtrail.sources.readers.files import entries, file_ref, fingerprint, read_side_json, read_side_text
from backtrail.sources.readers.format_checks import ExpectedFields, check_files
from backtrail.sources.readers.jsonl import read_objects
from backtrail.sources.readers.memo import Memo
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.values import integer, mapping, moment, nested, text
from backtrail.sources.registration import Registration

_EXPECTED_FIELDS = (
    ExpectedFields("role", "user", ("content",), is_usual=True),
    ExpectedFields("type", "effect", ("detail.toolName", "state.status")),
)
_OLDER_FILE = "messages.jsonl"
_TOKEN_FIELDS = ("inputTokens", "outputTokens", "cachedInputTokens")
_OLDER_TOKEN_FIELDS = ("session_prompt_tokens", "session_completion_tokens", "session_cached_tokens")


class Vibe(Source):
    name = "vibe"
    label = "Mistral Vibe"
    programs = ("vibe",)

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("VIBE_HOME", ".vibe")

    @cached_property
    def _sessions(self) -> Path:
        import tomllib

        try:
            settings = tomllib.loads(read_side_text(self.folder / "config.toml") or "")
        except (SourceError, ValueError):
            log_ignored()
            settings = {}
        chosen = text(nested(settings, "session_logging.save_dir"))
        is_full_path = chosen.isprintable() and (chosen.startswith("~") or os.path.isabs(chosen))
        # Another root's setting may name a folder of another machine.
        if is_full_path and not self.root.configured:
            return expand(chosen, self.root.home)
        return self.folder / "logs/session"

    def folders(self) -> list[Path]:
        return [self._sessions]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        found = []
        for entry in entries(self._sessions / "unified", warn):
            journals = [journal.path for journal in entries(os.path.join(entry.path, "journal"), warn)]
            extra = "".join(map(fingerprint, [os.path.join(entry.path, "meta.json"), *journals]))
            if ref := file_ref(entry.name, os.path.join(entry.path, "CURRENT"), warn, extra=extra):
                ref.modified = max([ref.modified, *(_modified(path) for path in journals)])
                found.append(ref)
        yield from found
        listed, memo = {ref.id for ref in found}, Memo[str](self.root.cache, self.name, self._sessions, str)
        for entry in entries(self._sessions, warn):
            meta = os.path.join(entry.path, "meta.json")
            if entry.is_dir() and os.path.lexists(messages := os.path.join(entry.path, _OLDER_FILE)):
                session_id = memo.of(meta, _session_id) or entry.name
                if session_id not in listed:
                    yield from filter(None, [file_ref(session_id, messages, warn, extra=fingerprint(meta))])
        memo.save()

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        folder = Path(ref.path).parent
        meta = mapping(read_side_json(folder / "meta.json"))
        model = text(nested(meta, "config.model_name")) or text(nested(meta, "config.active_model"))
        earlier, ended = text(meta.get("parent_session_id")), moment(meta.get("end_time"))
        yield Facts(
            cwd=text(nested(meta, "environment.working_directory")),
            branch=text(meta.get("git_branch")),
            created_at=moment(meta.get("start_time")),
            archived=bool(meta.get("archived_at")),
            metadata={"model": model} if model else {},
        )
        yield Title(text(meta.get("title")), by_user=meta.get("title_source") == "manual")
        if ref.path.endswith(_OLDER_FILE):
            yield Facts(updated_at=ended, forked_from=earlier)
            yield from older_events(read_objects(ref.path, reading), ref.id)
            yield tokens_used(ref.id, model, ended, meta.get("stats"), _OLDER_TOKEN_FIELDS, cache_inside=True)
            return
        history, state, _ = load_projection(folder, reading)
        session = mapping(state.get("session"))
        # A subagent belongs to another session's tree. A fork names a parent too, but is the root of its own.
        is_subagent = session.get("rootSessionId") not in (None, ref.id)
        parent = text(session.get("parentSessionId")) or earlier
        yield Facts(parent_id=parent) if is_subagent else Facts(forked_from=parent)
        yield from entry_events(history, mapping(state.get("latestTurn")))
        at = moment(session.get("updatedAt")) or ended
        yield tokens_used(ref.id, model, at, session.get("tokenUsage"), _TOKEN_FIELDS, cache_inside=True)

    def live(self) -> list[LiveSignal] | None:
        if not (self._sessions / "active").is_dir():
            return None  # older clients leave no lock files
        return [
            signal
            for path in sorted(self._sessions.glob("active/*.lock.json"))
            if (signal := self._signal(path))
        ]

    def _signal(self, lock_file: Path) -> LiveSignal | None:
        lock, session_id = mapping(read_side_json(lock_file)), lock_file.name.removesuffix(".lock.json")
        pid, acquired = integer(lock.get("process_id")), moment(lock.get("acquired_at"))
        if not pid or not is_same_process(pid, None, acquired):
            return None
        try:
            now = load_projection(self._sessions / "unified" / session_id, Reading(), with_history=False)
        except (SourceError, OSError):
            log_ignored()
            return LiveSignal(id=session_id, state="idle", since=acquired, pid=pid)
        since = moment(nested(now.state, "session.updatedAt")) or acquired
        if nested(now.state, "session.status.type") != "running":
            return LiveSignal(id=session_id, state="idle", since=since, pid=pid)
        if not now.questions:
            return LiveSignal(id=session_id, state="working", since=since, pid=pid)
        reason = "permission prompt" if "approval" in now.questions else "asked a question"
        return LiveSignal(id=session_id, state="waiting", reason=reason, since=since, pid=pid)

    def checks(self) -> Iterator[Check]:
        def load(path: str) -> list[dict[str, object]]:
            if path.endswith(_OLDER_FILE):
                return list(read_objects(path, Reading()))
            return load_projection(Path(path).parent, Reading()).history

        return check_files(self.name, self.label, self.scan(lambda _: None), _EXPECTED_FIELDS, load)

    def resume_argv(self, session: Session) -> list[str]:
        return [*self.root.env_prefix(session, "VIBE_HOME", self.folder), "vibe", "--resume", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["vibe", "--", prompt]

    def registration(self) -> Registration:
        return Registration(
            label=self.label,
            servers_file=self.folder / "config.toml",
            servers_key="mcp_servers",
            server_fields={"transport": "stdio"},
            servers_are_listed=True,
            skills_folder=self.folder / "skills",
        )


def _session_id(meta_file: str) -> str:
    return text(nested(read_side_json(meta_file), "session_id"))


def _modified(path: str) -> float:
    try:
        return os.path.getmtime(path)
    except OSError:  # old journals are deleted all the time
        return 0

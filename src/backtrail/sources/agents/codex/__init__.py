"""Codex: `~/.codex`, or `$CODEX_HOME`."""

import os
from collections.abc import Iterator
from pathlib import Path

from backtrail.base.processes.files import lock_holders
from backtrail.model import Check, Session
from backtrail.sources.agents.codex import segments
from backtrail.sources.agents.codex.threads import Thread, read_threads
from backtrail.sources.base import LiveSignal, Reading, Ref, Source, Warn
from backtrail.sources.events import Event, Facts, Title
from backtrail.sources.readers.files import entries, file_ref
from backtrail.sources.readers.values import digest, text
from backtrail.sources.registration import HookPlace, Registration


class Codex(Source):
    name = "codex"
    label = "Codex"
    programs = ("codex",)
    service_commands = ("app-server", "mcp-server", "mcp", "exec-server", "login", "sandbox")
    agent_shell_id = "codex"

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("CODEX_HOME", ".codex")

    @property
    def database_folder(self) -> Path:
        return self.root.variable("CODEX_SQLITE_HOME") or self.folder

    def folders(self) -> list[Path]:
        return [self.folder / "sessions", self.folder / "archived_sessions"]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        threads = read_threads(self.folder, self.database_folder, warn)
        files: dict[str, list[Ref]] = {}
        for folder, is_archive in zip(self.folders(), (False, True), strict=True):
            for path in _rollouts(str(folder), warn):
                thread_id = _thread_id(path)
                thread = threads.get(thread_id, Thread())
                thread = thread._replace(archived=is_archive or thread.archived)
                hint = (thread, (segments.Segment(path),))
                if ref := file_ref(thread_id, path, warn, extra=f"/{digest(repr(thread))}", hint=hint):
                    files.setdefault(thread_id, []).append(ref)
        for refs in files.values():
            is_rewound = len(refs) > 1 and len({segments.file_id(ref.path) for ref in refs}) > 1
            yield from [_joined(refs)] if is_rewound else refs

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        from backtrail.sources.agents.codex.rollout import thread_kind

        thread, files = ref.hint
        yield from segments.thread_events(files, reading)
        yield Facts(
            cwd=thread.cwd,
            archived=thread.archived,
            kind=thread_kind(thread.thread_source, None),
            metadata={"imported_from": thread.imported_from} if thread.imported_from else {},
        )
        yield Title(thread.name, thread.named_by_user)

    def live(self) -> list[LiveSignal] | None:
        # Older versions take no locks.
        if not os.path.isdir(locks := self.folder / "thread-writer-locks"):
            return None
        paths = sorted(locks.glob("*-*.lock"))
        held = lock_holders(list(map(str, paths)), self.programs)
        # Unloading a thread removes its lock file. A kill or a crash leaves it, unheld.
        dead = [LiveSignal(id=path.stem, state="stale", died=True) for path in paths if str(path) not in held]
        if not held:
            return dead
        from backtrail.sources.agents.codex.live import loaded_threads

        return dead + loaded_threads(self.folder, held, self.programs, self.service_commands)

    def registration(self) -> Registration:
        folder = self.folder
        return Registration(
            label=self.label,
            servers_file=folder / "config.toml",
            servers_key="mcp_servers",
            skills_folder=self.root.home / ".agents" / "skills",
            hook=HookPlace(
                file=folder / "hooks.json",
                event="SessionStart",
                matcher="startup|resume|clear",
                advice="Codex runs the hook only once you trust it. It asks at its next interactive start.",
            ),
        )

    def checks(self) -> Iterator[Check]:
        from backtrail.sources.agents.codex.checks import checks

        return checks(self.database_folder, self.scan(lambda _: None))

    def resume_argv(self, session: Session) -> list[str]:
        profile = self.root.env_prefix(session, "CODEX_HOME", self.folder)
        return [*profile, "codex", "resume", *(["-C", session.cwd] if session.cwd else []), session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["codex", "--", prompt]


def _rollouts(folder: str, warn: Warn) -> Iterator[str]:
    listing = entries(folder, warn)
    names = {entry.name for entry in listing}
    for entry in listing:
        # While a rollout is being compressed both forms exist, and the plain one is whole.
        if entry.name.endswith((".jsonl", ".jsonl.zst")):
            if entry.name.endswith(".jsonl") or entry.name.removesuffix(".zst") not in names:
                yield entry.path
        elif entry.is_dir() and not _leads_back(entry):
            yield from _rollouts(entry.path, warn)


def _leads_back(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and Path(entry.path).parent.resolve().is_relative_to(os.path.realpath(entry))


def _thread_id(path: str) -> str:
    name = os.path.basename(path)
    if in_name := segments.ID_IN_NAME.search(name):
        return in_name[0]
    return text(segments.session_meta(path).get("id")) or name.partition(".jsonl")[0]


def _joined(refs: list[Ref]) -> Ref:
    """A rewound thread's files as one session, which goes by the newest."""
    files, ordered = zip(*segments.in_order(refs), strict=True)
    newest = ordered[-1]
    return Ref(
        id=newest.id,
        path=newest.path,
        fingerprint="+".join(ref.fingerprint for ref in ordered),
        modified=max(ref.modified for ref in ordered),
        size=sum(ref.size for ref in ordered),
        hint=(newest.hint[0], files),
    )

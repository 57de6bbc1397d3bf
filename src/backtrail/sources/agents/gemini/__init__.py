"""Gemini CLI: `~/.gemini`, or `$GEMINI_CLI_HOME/.gemini`."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from backtrail.base.regexes import regex
from backtrail.base.text.decoding import decode_utf8
from backtrail.model import Check, Session
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.files import entries, file_ref, fingerprint
from backtrail.sources.registration import Registration

_HEAD_BYTES = 2048
_SESSION_ID = regex(r'"sessionId"\s*:\s*"([^"\\]+)"')


class Chat(NamedTuple):
    """A session's files, oldest first, and the folder in `tmp` that holds the last."""

    paths: tuple[str, ...]
    project: str
    parent_id: str | None


class Gemini(Source):
    name = "gemini"
    label = "Gemini CLI"
    version = 2
    programs = ("gemini",)
    agent_shell_id = "gemini-cli"

    def folders(self) -> list[Path]:
        root = self.root
        if root.folder:
            return [root.folder / "tmp"]
        if home := root.variable("GEMINI_CLI_HOME"):
            return [home / ".gemini" / "tmp"]
        # The macOS sandbox keeps its own. A mounted home may be a Mac's.
        sandbox = [root.home / ".cache/.gemini/tmp"] if root.platform == "darwin" or root.configured else []
        return [root.home / ".gemini" / "tmp", *sandbox]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for folder in self.folders():
            copies: dict[str, list[Ref]] = {}
            for project in entries(folder, warn):
                for ref in _chat_files(os.path.join(project.path, "chats"), project.path, None, warn):
                    copies.setdefault(ref.id, []).append(ref)
            projects = fingerprint(folder.parent / "projects.json")
            yield from (_merged(refs, projects) for refs in copies.values())

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        from backtrail.sources.agents.gemini.conversation import session_events

        return session_events(ref.id, ref.hint, self.root, reading)

    def checks(self) -> Iterator[Check]:
        from backtrail.sources.agents.gemini.checks import checks

        return checks(self.name, self.label, list(self.scan(lambda _: None)))

    def resume_argv(self, session: Session) -> list[str] | None:
        if not session.cwd:
            return None  # the client finds a session only from its project folder
        folder = self.folders()[0].parent if self.root.configured and not session.host else None
        if folder and folder.name != ".gemini":
            return None  # no variable can point the client there
        profile = self.root.env_prefix(session, "GEMINI_CLI_HOME", folder and folder.parent)
        return [*profile, "gemini", "--resume", session.id]

    def start_argv(self, prompt: str) -> list[str]:
        return ["gemini", f"--prompt-interactive={prompt}"]

    def registration(self) -> Registration:
        folder = self.folders()[0].parent
        return Registration(
            label=self.label,
            servers_file=folder / "settings.json",
            allows_comments=True,
            skills_folder=folder / "skills",
        )


def _chat_files(folder: str, project: str, parent_id: str | None, warn: Warn) -> Iterator[Ref]:
    for entry in entries(folder, warn):
        stem, suffix = os.path.splitext(entry.name)
        if suffix in (".json", ".jsonl") and not stem.startswith("."):
            if ref := file_ref(stem, entry.path, warn, hint=Chat((entry.path,), project, parent_id)):
                try:
                    ref.id = _recorded_id(ref.path, ref.fingerprint)
                except OSError as error:
                    warn(f"cannot read {ref.path}: {error.strerror}. Check its permissions.")
                else:
                    ref.id = ref.id or stem
                    yield from [ref] if ref.size else []
        elif entry.is_dir(follow_symlinks=False):
            yield from _chat_files(entry.path, project, entry.name, warn)


@lru_cache(maxsize=4096)
def _recorded_id(path: str, _signature: str) -> str:
    """The file's name has only the start of it."""
    with open(path, "rb") as file:
        found = _SESSION_ID.search(decode_utf8(file.read(_HEAD_BYTES)))
        if not found and path.endswith(".json"):  # saved again with its keys in another order
            file.seek(max(0, file.seek(0, os.SEEK_END) - _HEAD_BYTES))
            found = _SESSION_ID.search(decode_utf8(file.read()))
    return found[1] if found else ""


def _merged(refs: list[Ref], projects: str) -> Ref:
    """An upgrade copies a file and then converts it; older clients also went on in a new file."""
    best: dict[str, Ref] = {}
    for ref in sorted(refs, key=lambda ref: (ref.path.endswith(".jsonl"), ref.size, ref.modified)):
        best[Path(ref.path).stem] = ref
    kept = [best[stem] for stem in sorted(best)]
    chat: Chat = kept[-1].hint
    marker = fingerprint(os.path.join(chat.project, ".project_root"))
    return Ref(
        id=kept[-1].id,
        path=kept[-1].path,
        fingerprint="/".join([*(ref.fingerprint for ref in kept), projects if marker == "-" else "marked"]),
        modified=max(ref.modified for ref in kept),
        size=sum(ref.size for ref in kept),
        hint=chat._replace(paths=tuple(ref.path for ref in kept)),
    )

"""Listing the CLI's stores, and the transcripts that both apps write."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from backtrail.sources.base import Root, Warn
from backtrail.sources.readers.editors.folders import distinct_folders
from backtrail.sources.readers.files import entries

STORE_FILE = "store.db"
META_FILE = "meta.json"


class Mirror(NamedTuple):
    """A conversation's transcript. `project` is its `projects/<slug>` folder."""

    path: str
    project: str
    parent_id: str | None = None


def data_folder(root: Root) -> Path:
    return root.agent_folder("CURSOR_DATA_DIR", ".cursor")


def cli_folders(root: Root) -> list[Path]:
    if chosen := root.folder or root.variable("CURSOR_CONFIG_DIR"):
        return [chosen / "chats", chosen / "acp-sessions"]
    # Older builds ignored XDG_CONFIG_HOME, and a scheduled job may not see it.
    bases = (root.variable("XDG_CONFIG_HOME"), root.home / ".config")
    others = [base / "cursor" for base in bases if base and os.path.isdir(base / "cursor")]
    configs = distinct_folders([root.home / ".cursor", *others])
    return [config / name for config in configs for name in ("chats", "acp-sessions")]


def cli_sessions(root: Root, warn: Warn) -> Iterator[os.DirEntry[str]]:
    """The folder of each CLI session. Its name is the session's id."""
    for folder in cli_folders(root):
        groups = [entry.path for entry in entries(folder, warn)] if folder.name == "chats" else [str(folder)]
        for group in groups:
            for session in entries(group, warn):
                if any(entry.name in (STORE_FILE, META_FILE) for entry in entries(session.path, warn)):
                    yield session


def mirrors(root: Root, warn: Warn) -> dict[str, Mirror]:
    found: dict[str, Mirror] = {}
    for project in entries(data_folder(root) / "projects", warn):
        for path, parent_id in _transcripts(os.path.join(project.path, "agent-transcripts"), warn):
            conversation = os.path.splitext(os.path.basename(path))[0]
            rival = found.get(conversation)
            if rival is None or _rank(path) > _rank(rival.path):
                found[conversation] = Mirror(path, project.path, parent_id or (rival and rival.parent_id))
    return found


def _transcripts(folder: str, warn: Warn) -> Iterator[tuple[str, str | None]]:
    for entry in entries(folder, warn):
        if _is_transcript(entry.name):
            yield entry.path, None
            continue
        for inner in entries(entry.path, warn):
            if inner.name == "subagents":
                yield from ((e.path, entry.name) for e in entries(inner.path, warn) if _is_transcript(e.name))
            elif _is_transcript(inner.name):
                yield inner.path, None


def _is_transcript(name: str) -> bool:
    return name.endswith((".jsonl", ".txt")) and not name.startswith(".")


def _rank(path: str) -> tuple[bool, bool, int]:
    """Of two files for one conversation: one with content, then the newer format, then the longer."""
    try:
        size = os.path.getsize(path)
    except OSError:
        size = 0
    return size > 0, path.endswith(".jsonl"), size

"""Storing an export's conversations as sessions."""

import os
from pathlib import Path
from typing import Any

from msgspec import Struct

from backtrail.base.locks import exclusive
from backtrail.base.paths import expand
from backtrail.base.text.prose import count
from backtrail.core.ingest.job import Failed, Job, run_job
from backtrail.core.ingest.scan import parser_version
from backtrail.core.workspace import Workspace
from backtrail.features.chats.archive import conversations, not_an_export
from backtrail.sources.agents.chatgpt import ChatGpt
from backtrail.sources.agents.claude_ai import ClaudeAi
from backtrail.sources.base import Ref, Root
from backtrail.sources.exported import ExportedChats
from backtrail.store import checkpoints, rescrub, writer
from backtrail.store.sessions import session_by_id


class Imported(Struct):
    """The export holds `sessions` conversations, of which `changed` were new or had grown."""

    sessions: int = 0
    changed: int = 0


def import_chats(workspace: Workspace, file: str | os.PathLike[str]) -> Imported:
    """Each conversation is stored as it is read, so an import that is cut short can be run again."""
    path = expand(os.fspath(file), workspace.paths.home)
    progress = workspace.progress or (lambda *_: None)
    workspace.ensure_scrubbed()
    with exclusive(workspace.paths.store_lock("refresh"), None):
        if workspace.store.meta("scrubber") is None:
            rescrub.rescrub(workspace.store, workspace.clean)  # a new store must know which rules it has seen
        importer = _Importer(workspace, path)
        for chat in conversations(path, lambda done, total: progress("Importing chats", done, total)):
            importer.take(chat)
    if importer.skipped and not importer.result.sessions:
        raise not_an_export(path, "nothing in it is a conversation of ChatGPT or Claude.ai")
    if importer.skipped:
        workspace.warn(
            f"{path}: skipped {count(importer.skipped, 'damaged conversation')}; the rest was read."
        )
    return importer.result


class _Importer:
    def __init__(self, workspace: Workspace, path: Path) -> None:
        self.result, self.skipped = Imported(), 0
        self._workspace, self._path = workspace, path
        root = Root(home=workspace.paths.home)
        self._sources: list[ExportedChats] = [ChatGpt(root), ClaudeAi(root)]
        self._known = checkpoints.load_checkpoints(workspace.store)

    def take(self, chat: Any) -> None:
        source = next(
            (each for each in self._sources if isinstance(chat, dict) and each.telltale in chat), None
        )
        chat_id, changed_at = source.identify(chat) if source else ("", None)
        # An id goes into commands, so it must be plain text that cannot pass for an option.
        if not source or not chat_id.isprintable() or chat_id[:1] in ("", "-"):
            self.skipped += 1
            return
        self.result.sessions += 1
        ref = Ref(
            id=chat_id,
            path=str(self._path),
            fingerprint=f"{changed_at}/{len(source.tree(chat)[0])}",
            modified=changed_at or self._path.stat().st_mtime,
            hint=chat,
        )
        if self._is_news(source, ref):
            self._store(source, ref)

    def _is_news(self, source: ExportedChats, ref: Ref) -> bool:
        """An older export must not undo a newer one."""
        if known := self._known.get((source.name, ref.id)):
            is_same = (known.fingerprint, known.version) == (ref.fingerprint, parser_version(source))
            return not is_same and ref.modified >= known.modified
        stored = session_by_id(self._workspace.store, source.name, ref.id)
        return not stored or ref.modified >= (stored.updated_at or 0) - 1

    def _store(self, source: ExportedChats, ref: Ref) -> None:
        result = run_job(Job(source, ref, self._workspace.clean.patterns, None))
        if isinstance(result, Failed):
            self.result.sessions -= 1
            self.skipped += 1
        elif result.batch.turns and writer.write_batch(self._workspace.store, result.batch, None):
            self._known[source.name, ref.id] = result.batch.checkpoint
            self.result.changed += 1

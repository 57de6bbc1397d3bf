"""Aider: a `.aider.chat.history.md` in each project, to which every start adds a chat."""

import os
import re
from collections import Counter, deque
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.model import Check, Session
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event, Facts
from backtrail.sources.readers.files import entries, file_ref, fingerprint, read_side_text
from backtrail.sources.readers.format_checks import moved, unreadable
from backtrail.sources.readers.memo import Memo
from backtrail.sources.readers.values import digest, local_moment

_HISTORY = ".aider.chat.history.md"
_INPUTS = ".aider.input.history"
_MAX_FILE_BYTES = 256 << 20
_DEEPEST = 3
_MOST_FOLDERS = 5000
_START = regex(r"^# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[ \t]*$", re.MULTILINE)
_PROMPT = regex(r"^#### (?!<blank>|/(?!(?:ask|code|architect|context) +\S)[\w-]+(?:\s|$)|!)\S", re.MULTILINE)
_INPUT = regex(r"^# (\d{4}-[\d :.-]+)\n((?:\+.*\n?)+)", re.MULTILINE)


class Chat(NamedTuple):
    """`until` is when the next one started."""

    started: float | None
    until: float | None
    text: str


class Outline(NamedTuple):
    """What a scan needs to know of a chat."""

    id: str
    fingerprint: str
    until: float | None
    size: int


class Aider(Source):
    name = "aider"
    label = "Aider"
    programs = ("aider",)
    owns_folders = False

    def folders(self) -> list[Path]:
        """Aider's own folder holds no chat, but shows that it is installed."""
        if self.root.folder:
            return [self.root.folder]
        return [self.root.home / ".aider", *map(Path, self.root.projects)]

    def _histories(self, warn: Warn) -> list[str]:
        root = self.root
        projects = _folders_below(root.folder, warn) if root.folder else [str(root.home), *root.projects]
        paths = [os.path.join(project, _HISTORY) for project in projects]
        if os.path.isabs(named := os.path.expanduser(root.env.get("AIDER_CHAT_HISTORY_FILE", "").strip())):
            paths.append(named)
        return list(dict.fromkeys(filter(os.path.lexists, paths)))

    def scan(self, warn: Warn) -> Iterator[Ref]:
        root = self.root
        memo = Memo[list[Outline]](root.cache, self.name, root.folder or root.home, list[Outline])
        for path in self._histories(warn):
            try:
                if whole := file_ref("", path, warn):
                    for key, mark, until, size in memo.of(path, _outlines):
                        modified = until or whole.modified
                        yield Ref(id=key, path=path, fingerprint=mark, modified=modified, size=size)
            except SourceError as error:
                warn(str(error))
        memo.save()

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        from backtrail.sources.agents.aider.chat import chat_events

        if not (chat := _chats(ref.path, fingerprint(ref.path)).get(ref.id)):
            raise SourceError(f"the chat {ref.id} was removed while it was being read.")
        folder = os.path.dirname(ref.path)
        yield Facts(cwd=folder if ref.path.endswith(_HISTORY) else None, created_at=chat.started)
        inputs = _inputs(path := os.path.join(folder, _INPUTS), fingerprint(path))
        own = [(at, said) for at, said in inputs if (chat.started or 0) <= at < (chat.until or float("inf"))]
        yield from chat_events(chat.text, ref.id, chat.started, own)

    def checks(self) -> Iterator[Check]:
        name, histories = f"{self.name}: format", self._histories(lambda _: None)
        for path in histories:
            try:
                content = read_side_text(path, _MAX_FILE_BYTES) or ""
            except SourceError as error:
                yield unreadable(name, error)
                continue
            if content.strip() and not _START.search(content):
                yield moved(name, self.label, f"{path} has no line `# aider chat started at`.")
            else:
                yield Check(name, "ok", f"Each chat in {path} has its heading.")
        if not histories and not self.root.configured and (self.root.home / ".aider").is_dir():
            detail = (
                "No project known from other agents has a chat of Aider's. To read other projects, "
                'name the folder that holds them in `roots`, with source = "aider".'
            )
            yield Check(f"{self.name}: projects", "ok", detail)

    def resume_argv(self, session: Session) -> list[str]:
        return ["aider", "--restore-chat-history"]


def _folders_below(top: Path, warn: Warn) -> Iterator[str]:
    """The history lies at the top of a repository, so none but `top` itself is entered."""
    waiting = deque([(str(top), 0)])
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        folder, depth = waiting.popleft()
        yield folder
        if depth == 0 or (depth < _DEEPEST and not os.path.lexists(os.path.join(folder, ".git"))):
            below = (
                entry
                for entry in entries(folder, warn if depth == 0 else lambda _: None)
                if os.path.isdir(entry)
            )
            waiting += ((e.path, depth + 1) for e in below if e.name[0] != "." and e.name != "node_modules")
    if waiting:
        warn(f"{top} holds over {_MOST_FOLDERS} folders. In `roots`, name the ones that hold your projects.")


def _outlines(path: str) -> list[Outline]:
    chats = _chats(path, fingerprint(path))
    return [Outline(key, str(digest(chat.text)), chat.until, len(chat.text)) for key, chat in chats.items()]


@lru_cache(maxsize=4)
def _chats(path: str, _signature: str) -> dict[str, Chat]:
    """By an id made of the file's place and the chat's heading. A start without a prompt is left out."""
    pieces = _START.split(read_side_text(path, _MAX_FILE_BYTES) or "")
    headings, place = pieces[1::2], os.path.realpath(path)
    chats, seen = {}, Counter[str]()
    for heading, following, said in zip(headings, [*headings[1:], None], pieces[2::2], strict=False):
        seen[heading] += 1
        if _PROMPT.search(said):
            key = f"{digest(f'{place}/{heading}/{seen[heading]}') % 2**64:016x}"
            chats[key] = Chat(local_moment(heading), local_moment(following), said)
    return chats


@lru_cache(maxsize=4)
def _inputs(path: str, _signature: str) -> list[tuple[float, str]]:
    """What was typed, and when. Only this file has times."""
    found = _INPUT.findall(read_side_text(path, _MAX_FILE_BYTES) or "")
    return [(local_moment(at) or 0, lines[1:].replace("\n+", "\n").strip()) for at, lines in found]

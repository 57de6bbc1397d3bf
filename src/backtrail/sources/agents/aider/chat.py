"""One of Aider's chats as events. Its own records end in two spaces, and a reply's lines do not."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal

from backtrail.base.regexes import regex
from backtrail.sources.events import (
    Command,
    Committed,
    Event,
    Facts,
    FileChanged,
    Prompt,
    Reply,
    ToolCall,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.changes import replacement_blocks
from backtrail.sources.readers.patches import patch_changes
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import failure, refusal_events

Kind = Literal["typed", "notice", "reply"]

_ASKING = regex(r"/(?:ask|code|architect|context)\s+(?=\S)")
_COMMAND = regex(r"!|/[\w-]+(?:\s|\Z)")
_MODEL = regex(r"(?:Main m|M)odel: (\S+) with ")
_TOKENS = regex(r"(\d{1,9}(?:\.\d+)?)(k?) (sent|cache write|cache hit|received)")
_COMMIT = regex(r"Commit ([0-9a-f]{7,40}) (.*)")
_DECLINED = regex(r"(Run shell command|Create new file|Allow edits to file).*\]: [nsd]\w*", re.IGNORECASE)
_ANSWER = regex(r"|y(?:es?)?|no?|a(?:ll)?|s(?:kip)?|d(?:on't)?", re.IGNORECASE)
_OTHERS_APPLIED = regex(r"^# The other \d+ SEARCH/REPLACE blocks? w\w+ applied", re.MULTILINE)
_FENCE = regex(r"`{3,}.*|</?(?:source|code|pre|codeblock|sourcecode)>")


def chat_events(
    text: str, chat_id: str, started: float | None, inputs: list[tuple[float, str]]
) -> Iterator[Event]:
    chat = _Chat(started, inputs)
    for number, (kind, said) in enumerate(_records(text)):
        yield from chat.events(kind, said, f"{chat_id}/{number}")
    yield from chat.ending()


def _records(text: str) -> Iterator[tuple[Kind, str]]:
    lines = text.split("\n")
    # An editor may have trimmed the spaces. Then each marked line is taken for a record.
    end = "  " if any(line.endswith("  ") for line in lines) else ""
    kind: Kind = "reply"
    gathered: list[str] = []
    follows_record = is_running_on = False
    for line in lines:
        starts: Kind = "reply"
        if line.startswith("#### ") and line.endswith(end) and not (is_running_on and gathered[-1].strip()):
            starts, line = "typed", line[5:].removesuffix(end)
        elif is_running_on:  # only a notice's first line is marked
            gathered.append(line)
            is_running_on = not line.endswith(end)
            continue
        elif line.startswith(">") and (follows_record or line.endswith(end) or line.startswith("> Tokens: ")):
            starts, line = "notice", line[1:].removeprefix(" ")
        if starts != kind or starts == "notice":
            yield from [(kind, said)] if (said := "\n".join(gathered).strip()) else []
            kind, gathered = starts, []
        gathered.append(line)
        follows_record = starts != "reply"
        is_running_on = starts == "notice" and bool(line.strip()) and not line.endswith(end)
    yield from [(kind, said)] if (said := "\n".join(gathered).strip()) else []


class _Chat:
    def __init__(self, started: float | None, inputs: list[tuple[float, str]]) -> None:
        self._at, self._inputs, self._has_inputs = started, inputs, bool(inputs)
        self._model = self._reply = self._unanswered = self._notice = ""
        self._running: str | None = None
        self._is_working = self._answers_itself = False

    def events(self, kind: Kind, said: str, key: str) -> Iterator[Event]:
        if self._running:  # neither its output nor its exit code is recorded
            yield ToolResult(self._running, None)
            self._running = None
        if kind == "typed":
            yield from self.ending()
            yield from self._typed(said, key)
        elif kind == "reply":
            self._reply, self._unanswered = said, ""
            yield Reply(said, self._at, key)
        else:
            yield from self._read_notice(said, key)
            self._notice = said

    def ending(self) -> Iterator[Event]:
        if self._reply and not self._running:
            yield TurnEnded()
        self._reply = ""

    def _typed(self, said: str, key: str) -> Iterator[Event]:
        index = next((i for i, (_, typed) in enumerate(self._inputs) if typed == said), None)
        if index is not None:
            self._at, self._inputs = self._inputs[index][0], self._inputs[index + 1 :]
        if asking := _ASKING.match(said):
            said = said[asking.end() :]
        elif _COMMAND.match(said):
            yield Command(said, self._at, key)
            return
        # The words after `/ask` are written a second time, as a prompt of their own.
        if said not in ("<blank>", self._unanswered):
            self._unanswered, self._is_working = said, True
            yield Prompt(said, self._at, key)

    def _read_notice(self, said: str, key: str) -> Iterator[Event]:
        if said.startswith("Tokens: "):
            self._is_working = False
            yield self._tokens(said, key)
        elif model := _MODEL.match(said):
            self._model = model[1]
            yield Facts(metadata={"model": model[1]})
        elif said.startswith("Applied edit to "):
            path = said.removeprefix("Applied edit to ")
            yield from self._edit(key, path, _changes(self._reply, path))
        elif "SEARCH/REPLACE block" in said and "failed to match" in said.partition("\n")[0]:
            yield from self._partly_applied(said, key)
        elif commit := _COMMIT.match(said):
            yield Committed("", commit[1], commit[2])
        elif said.startswith("Running "):
            self._running = key
            yield ToolCall(key, "run", "shell", said.removeprefix("Running "), self._at)
        elif (declined := _DECLINED.fullmatch(said)) and self._person_said_no():
            if declined[1].startswith("Run"):
                yield ToolCall(key, "run", "shell", self._notice, self._at)
            else:
                yield ToolCall(key, "edit", "edit", self._notice, self._at)
            yield from refusal_events(key)
        elif said.startswith("^C") and self._is_working:
            yield TurnEnded("interrupted", at=self._at)
        elif said.startswith("litellm."):
            yield failure(said, self._at)
        elif " --yes" in said:
            self._answers_itself = True

    def _person_said_no(self) -> bool:
        """With `yes-always`, Aider itself says no to every command. A person's answer is among the inputs."""
        if not self._has_inputs:
            return not self._answers_itself
        answers = takewhile(_ANSWER.fullmatch, (typed for _, typed in self._inputs))
        return any(answer[:1].lower() in ("n", "s", "d") for answer in answers)

    def _edit(self, key: str, path: str, changes: list[FileChanged], fault: str = "") -> Iterator[Event]:
        yield ToolCall(key, "edit", "edit", path, self._at, (path,), tuple(changes))
        yield ToolResult(key, not fault, fault)

    def _partly_applied(self, report: str, key: str) -> Iterator[Event]:
        """The report quotes the blocks that failed. The others were applied, with no line to say so."""
        failed = [block[1:] for block in replacement_blocks(report)]
        by_outcome: dict[tuple[str, bool], list[FileChanged]] = {}
        for block in _blocks(self._reply):
            ok = (block.before or "", block.after) not in failed and bool(_OTHERS_APPLIED.search(report))
            by_outcome.setdefault((block.path, ok), []).append(block)
        for (path, ok), changes in by_outcome.items():
            yield from self._edit(f"{key}/{path}/{ok}", path, changes, "" if ok else report)

    def _tokens(self, said: str, key: str) -> Event:
        counts = {name: round(float(n) * (1000 if k else 1)) for n, k, name in _TOKENS.findall(said)}
        counts["sent"] = counts.get("sent", 0) - counts.get("cache write", 0)  # it has those twice
        fields = ("sent", "received", "cache hit", "cache write")
        return tokens_used(key, self._model, self._at, counts, fields, cache_inside=True)


def _blocks(reply: str) -> Iterator[FileChanged]:
    """A block's file is named just above it or its fence, or else is that of the block before."""
    lines, path = reply.split("\n"), ""
    for start, old, new in replacement_blocks(reply):
        above = [
            line.strip() for line in lines[max(0, start - 2) : start] if not _FENCE.fullmatch(line.strip())
        ]
        if above and above[-1] and not above[-1].endswith(" REPLACE"):
            path = above[-1].strip("#*`: ")
        yield FileChanged("", path, before=old or None, after=new)


def _changes(reply: str, path: str) -> list[FileChanged]:
    """The reply gives blocks, a diff or the whole file, by the model's edit format."""
    name = path.replace("\\", "/").rpartition("/")[2]
    blocks = list(_blocks(reply))
    own = [b for b in blocks if b.path == path] or [b for b in blocks if b.path.endswith(name)]
    if own:
        return [FileChanged("", path, before=block.before, after=block.after) for block in own]
    if diff := re.search(rf"^\+\+\+ \S*{re.escape(name)}\n((?:(?!--- )[-+ @].*\n|\n)+)", reply, re.MULTILINE):
        return list(patch_changes("", f"*** Update File: {path}\n{diff[1]}"))
    whole = re.search(rf"{re.escape(name)}\W*\n(`{{3,}}).*\n((?:.*\n)*?)\1$", reply, re.MULTILINE)
    return [FileChanged("", path, after=whole[2] if whole else None)]

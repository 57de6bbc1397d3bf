"""Folds events into a session. Every rule about state lives here once, for all sources."""

import ntpath
import posixpath
import re
from functools import cache
from pathlib import PureWindowsPath

from msgspec import Struct, field

from backtrail.base.paths import recorded_path
from backtrail.base.regexes import regex
from backtrail.base.scrub import Cleaner
from backtrail.core.ingest.own_commands import is_recall_command
from backtrail.core.ingest.work import WorkLog, makes_commit, opens_pull_request
from backtrail.model import Ending, Role, Todo, ToolKind, ToolStatus
from backtrail.sources import events as ev
from backtrail.sources.readers.plan_calls import plan_heading
from backtrail.sources.readers.values import digest
from backtrail.store import outputs
from backtrail.store.records import REWIND_KEPT_FILES, NewEdit, NewTurn, Outcome, OutputBlock, SessionFacts

# When the same events would now give other rows, raise `REDUCER_VERSION` in scan.py.

MAX_OUTPUT_CHARACTERS = 32_000
MAX_TOOL_TEXT_CHARACTERS = 8_000
MAX_MESSAGE_CHARACTERS = 2_000_000

_BLOCK_CHARACTERS = 256_000
_MOST_OPEN_CALLS = 256
_MOST_EARLIER_TODOS = 8
_KEEPS_OUTPUT = ("shell", "question", "subagent")
_WRITES_TODOS = regex(r"todo|update_plan", re.IGNORECASE)
_TODO_LINES = {
    "done": "- [x] {}",
    "open": "- [ ] {}",
    "in_progress": "- [ ] {} (in progress)",
    "cancelled": "- [ ] {} (cancelled)",
}


class OpenCall(Struct, array_like=True):
    key: int
    kind: ToolKind
    is_awaited: bool = True
    makes_commit: bool = False
    opens_pull_request: bool = False
    # What it will have changed if it succeeds.
    edits: list[NewEdit] = field(default_factory=list)


class Memory(Struct):
    """What the reducer must remember between reads. `keys` lists the current turns in order."""

    facts: SessionFacts = field(default_factory=SessionFacts)
    keys: list[int] = field(default_factory=list)
    merged_keys: set[int] = field(default_factory=set)
    # Each prompt's position, with how the session stood before it.
    prompts: dict[int, Ending] = field(default_factory=dict)
    open_calls: dict[int, OpenCall] = field(default_factory=dict)
    reply_message: int | None = None
    reply: NewTurn | None = None
    inherited_count: int = 0
    # For each place that the conversation may go back to: its position, and a digest of what followed.
    places: dict[int, tuple[int, int]] = field(default_factory=dict)
    # The todos as they were before each of the latest prompts that changed them, by its position.
    earlier_todos: dict[int, list[Todo]] = field(default_factory=dict)
    presented_plan: int = 0
    pull_requests: set[int] = field(default_factory=set)


class Reducer:
    def __init__(self, clean: Cleaner, memory: Memory | None = None, *, keep_diffs: bool = True) -> None:
        self.memory = memory or Memory()
        self.turns: dict[int, NewTurn] = {}
        self.outcomes: list[Outcome] = []
        self.retracted: list[int] = []
        self.withdrawn_copies: list[int] = []
        self.log = WorkLog(clean, self.memory.pull_requests, keep_diffs=keep_diffs)
        self._clean = clean
        # The same few names and paths come again and again.
        self._clean_tool, self._clean_path = cache(clean), cache(clean.path)
        self._facts = self.memory.facts
        self._known = set(self.memory.keys) | self.memory.merged_keys
        self._blocks: list[OutputBlock] = []
        self._outputs: dict[int, str] = {}
        self._output_size = 0
        # Most are overtaken by the agent's own diff, so they are worked out only when needed.
        self._intended: dict[int, tuple[ev.FileChanged, ...]] = {}
        self._previous: ev.Event | None = None

    def apply(self, event: ev.Event) -> None:
        facts, clean = self._facts, self._clean
        match event:
            case ev.ToolCall():
                self._call(event)
            case ev.ToolResult():
                self._result(event)
            case ev.Reply():
                self._reply(event)
            case ev.Prompt():
                self._prompt(event)
            case ev.TokensUsed():
                self.log.request(self._turn_of(None), event)
            case ev.FileChanged():
                self._change(event)
            case ev.Committed():
                if (turn_key := self._turn_of(event.call_id)) is not None:
                    self.log.commit(turn_key, event.hash, event.subject, event.branch)
            case ev.PullRequestOpened():
                if (turn_key := self._turn_of(event.call_id)) is not None:
                    self.log.pull_request(turn_key, event.url)
            case ev.LimitSeen():
                self.log.limit(event)
            case ev.Command():
                self._add("command", event.text, event.at, event.key)
            case ev.Aside():
                self._add("tool", event.text, event.at, event.key, tool=event.name)
            case ev.TurnEnded():
                self._end_turn(event)
            case ev.Facts():
                self._learn(event)
            case ev.TodoList():
                self._todos(event)
            case ev.Title() if title := " ".join(clean(event.text).split())[:500]:
                setattr(facts, "user_title" if event.by_user else "agent_title", title)
            case ev.Plan() if event.text.strip():
                self._plan(_cap(clean(event.text), MAX_MESSAGE_CHARACTERS))
            case ev.Inherited():
                self.memory.inherited_count = len(self.memory.keys)
                facts.continued_from = None
            case ev.Retraction():
                self._retract(event)
            case ev.Follows():
                self._follow(event)
            case ev.Title() | ev.Plan() | ev.Continued():
                pass
            case _:
                raise TypeError(f"a source must yield events, not {type(event).__name__}")
        self._previous = event

    def finish(self) -> list[OutputBlock]:
        """Settle the state for this batch, and return its output."""
        awaited = (call.key for call in self.memory.open_calls.values() if call.is_awaited)
        self._facts.pending_key = next(awaited, None)
        for call in self.memory.open_calls.values():
            self._work_out_edits(call)
        self._close_block()
        return self._blocks

    def _learn(self, event: ev.Facts) -> None:
        facts = self._facts
        if event.cwd and not facts.cwd:
            facts.cwd = self._clean.path(event.cwd)
        for name in ("branch", "host", "parent_id", "forked_from", "continued_from"):
            if value := getattr(event, name):
                setattr(facts, name, self._clean.path(value))
        facts.kind = event.kind or ("subagent" if event.parent_id and facts.kind == "main" else facts.kind)
        facts.archived = facts.archived if event.archived is None else event.archived
        facts.metadata |= self._clean.deep(event.metadata)
        if event.created_at:
            facts.created_at = min(event.created_at, facts.created_at or event.created_at)
        self._note_activity(event.updated_at)

    def _note_activity(self, at: float | None) -> None:
        if at:
            facts = self._facts
            facts.created_at = min(at, facts.created_at or at)
            facts.updated_at = max(at, facts.updated_at or at)

    def _add(
        self,
        role: Role,
        raw: str,
        at: float | None,
        native_key: str | None,
        *,
        tool: str | None = None,
        kind: ToolKind | None = None,
    ) -> NewTurn | None:
        """Append a turn, unless it is empty or a repeat."""
        if native_key:
            key = digest(f"{role}\0{native_key}")
            if key in self._known:
                return None
        else:
            key = digest(f"{role}\0{at}\0{raw}")
            while key in self._known:
                key = digest(f"{key}\0{len(self.memory.keys)}")
        limit = MAX_MESSAGE_CHARACTERS if kind in (None, "plan") else MAX_TOOL_TEXT_CHARACTERS
        text = _cap(self._clean(raw).strip(), limit)
        if not text and not kind:
            return None
        turn = NewTurn(
            key, len(self.memory.keys), role, text, at, tool and self._clean_tool(tool)[:200], kind
        )
        self._known.add(key)
        self.memory.keys.append(key)
        self.turns[key] = turn
        # Renaming a session or asking for its recap is not work on it.
        if role in ("user", "assistant") or kind or tool == "task" or not self._facts.updated_at:
            self._note_activity(at)
        return turn

    def _set_ending(self, ending: Ending, detail: str | None = None) -> None:
        self._facts.ending, self._facts.ending_detail = ending, detail

    def _stop_awaiting(self) -> None:
        for call in self.memory.open_calls.values():
            call.is_awaited = False

    def _prompt(self, event: ev.Prompt) -> None:
        # A subagent's instructions come from another agent, not from a person.
        is_typed = self._facts.kind not in ("subagent", "review")
        turn = self._add(
            "user" if is_typed else "tool", event.text, event.at, event.key, tool=None if is_typed else "task"
        )
        if turn is None:
            return
        self.memory.prompts[turn.position] = self._facts.ending
        self.memory.reply_message = self.memory.reply = None
        if not event.queued:
            self._stop_awaiting()
        self._set_ending("open" if event.queued else "unanswered")

    def _reply(self, event: ev.Reply) -> None:
        memory = self.memory
        message = digest(event.message_id) if event.message_id else None
        if message is not None and message == memory.reply_message and memory.reply:
            key = digest(f"assistant\0{event.key or event.text}")
            if key in self._known:
                return
            self._known.add(key)
            memory.merged_keys.add(key)
            if (more := self._clean(event.text).strip()) and more != memory.reply.text:
                memory.reply.text = _cap(f"{memory.reply.text}\n\n{more}", MAX_MESSAGE_CHARACTERS)
                self.turns[memory.reply.key] = memory.reply
            self._note_activity(event.at)
        elif turn := self._add("assistant", event.text, event.at, event.key):
            memory.reply_message, memory.reply = message, turn if message is not None else None
        else:
            return
        self._set_ending("finished" if event.final else "open")

    def _call(self, event: ev.ToolCall) -> None:
        is_recall = "backtrail" in event.name or (event.kind == "shell" and is_recall_command(event.text))
        kind: ToolKind = "recall" if is_recall else event.kind
        turn = self._add("tool", event.text, event.at, event.call_id or None, tool=event.name, kind=kind)
        if turn is None:
            return
        turn.paths = self._absolute(event.paths)
        if kind == "plan" and (plan := digest(turn.text)) != self.memory.presented_plan:
            self.memory.presented_plan, self._facts.plan_position = plan, turn.position
        if event.changes:
            self._intended[turn.key] = event.changes
        if isinstance(self._previous, ev.TodoList):
            self._show_todos(turn)
        calls = self.memory.open_calls
        command = event.text if kind == "shell" else ""
        calls[digest(event.call_id)] = OpenCall(
            turn.key, kind, makes_commit=makes_commit(command), opens_pull_request=opens_pull_request(command)
        )
        if len(calls) > _MOST_OPEN_CALLS:
            del calls[next(iter(calls))]
        self._set_ending("open")

    def _plan(self, text: str) -> None:
        """Work done before a plan is no evidence for it. One with the same heading is only revised."""
        facts = self._facts
        if facts.plan is None or plan_heading(facts.plan) != plan_heading(text):
            facts.plan_position = len(self.memory.keys)
        facts.plan = text

    def _todos(self, event: ev.TodoList) -> None:
        earlier = self.memory.earlier_todos
        earlier.setdefault(next(reversed(self.memory.prompts), 0), self._facts.todos)
        if len(earlier) > _MOST_EARLIER_TODOS:
            del earlier[next(iter(earlier))]
        self._facts.todos = [Todo(self._clean(todo.text).strip(), todo.status) for todo in event.todos]
        if isinstance(self._previous, ev.ToolCall) and (turn := self.turns.get(self.memory.keys[-1])):
            self._show_todos(turn)

    def _show_todos(self, call: NewTurn) -> None:
        """The call that wrote the list has it as its text."""
        if not call.text and _WRITES_TODOS.search(call.tool or ""):
            lines = [_TODO_LINES[todo.status].format(todo.text) for todo in self._facts.todos]
            call.text = _cap("\n".join(lines), MAX_TOOL_TEXT_CHARACTERS)

    def _result(self, event: ev.ToolResult) -> None:
        calls, call_id = self.memory.open_calls, digest(event.call_id)
        if (call := calls.get(call_id)) is None:
            return
        call.is_awaited = False
        if event.ok is not None:
            del calls[call_id]
        self._note_activity(event.at)
        status: ToolStatus | None = None if event.ok is None else "ok" if event.ok else "failed"
        paths = self._absolute(event.paths)
        if turn := self.turns.get(call.key):
            turn.status, turn.paths, turn.refused = status, paths or turn.paths, event.refused
        else:
            self.outcomes.append(Outcome(call.key, status, paths, event.refused))
        if event.ok:
            for edit in self._work_out_edits(call):
                self.log.edit(edit)
        printer = calls.get(digest(event.printed_by), call) if event.printed_by else call
        if printer.makes_commit:
            self.log.commits_in(printer.key, event.output)
        if printer.opens_pull_request:
            self.log.pull_requests_in(printer.key, event.output)
        if event.output and (call.kind in _KEEPS_OUTPUT or (status == "failed" and call.kind != "recall")):
            self._keep_output(call.key, event.output)

    def _turn_of(self, call_id: str | None) -> int | None:
        """The key of a call's turn or, without a call, of the latest turn."""
        if not call_id:
            return self.memory.keys[-1] if self.memory.keys else None
        key = digest(f"tool\0{call_id}")
        return key if key in self._known else None

    def _change(self, event: ev.FileChanged) -> None:
        if event.path and (turn_key := self._turn_of(event.call_id)) is not None:
            self._intended.pop(turn_key, None)
            if call := self.memory.open_calls.get(digest(event.call_id)):
                call.edits = []
            self.log.edit(self._new_edit(turn_key, event))

    def _work_out_edits(self, call: OpenCall) -> list[NewEdit]:
        call.edits += [
            self._new_edit(call.key, each) for each in self._intended.pop(call.key, ()) if each.path
        ]
        return call.edits

    def _new_edit(self, turn_key: int, event: ev.FileChanged) -> NewEdit:
        moved_from = self._absolute((event.moved_from,))[0] if event.moved_from else None
        return self.log.new_edit(turn_key, event, self._absolute((event.path,))[0], moved_from)

    def _end_turn(self, event: ev.TurnEnded) -> None:
        self._stop_awaiting()
        if event.outcome == "finished":
            # Clients also close a turn that was stopped or failed.
            if self._facts.ending in ("open", "unanswered"):
                self._set_ending("finished")
            return
        if event.detail:
            self._add("tool", event.detail, event.at, event.key, tool="error")
        self._note_activity(event.at)
        self._set_ending(event.outcome, self._clean(event.detail)[:500] if event.detail else None)

    def _retract(self, event: ev.Retraction) -> None:
        memory = self.memory
        keys = (
            [digest(f"{role}\0{event.key}") for role in ("user", "assistant", "command", "tool")]
            if event.key
            else []
        )
        starts = [memory.keys.index(key) for key in keys if key in memory.keys]
        if event.prompts > 0:
            starts += list(memory.prompts)[-event.prompts :]
        if starts:
            self._go_back(min(starts))

    def _follow(self, event: ev.Follows) -> None:
        memory, by = self.memory, digest(event.by)
        start, followed_by = memory.places.setdefault(event.place, (len(memory.keys), by))
        if followed_by != by:
            if start < len(memory.keys):
                self._go_back(start)
                self._facts.metadata[REWIND_KEPT_FILES] = True
            memory.places[event.place] = (start, by)

    def _go_back(self, start: int) -> None:
        memory = self.memory
        for key in memory.keys[start:]:
            self._known.discard(key)
            if key in self.turns:
                self.turns[key].superseded = True
            else:
                self.retracted.append(key)
        self.withdrawn_copies += memory.keys[start : memory.inherited_count]
        del memory.keys[start:]
        self._set_ending(memory.prompts.get(start, "finished"))
        memory.prompts = {position: ending for position, ending in memory.prompts.items() if position < start}
        memory.places = {place: known for place, known in memory.places.items() if known[0] <= start}
        for position in sorted(memory.earlier_todos, reverse=True):
            if position >= start:
                self._facts.todos = memory.earlier_todos.pop(position)
        memory.inherited_count = min(memory.inherited_count, start)
        memory.reply_message = memory.reply = None
        self._stop_awaiting()

    def _absolute(self, paths: tuple[str, ...]) -> tuple[str, ...]:
        if not paths:
            return ()
        cwd = self._facts.cwd or ""
        flavour = ntpath if isinstance(recorded_path(cwd or paths[0]), PureWindowsPath) else posixpath
        return tuple(self._clean_path(flavour.normpath(flavour.join(cwd, path))) for path in paths if path)

    def _keep_output(self, key: int, raw: str) -> None:
        self._outputs[key] = text = _cap(self._clean(raw), MAX_OUTPUT_CHARACTERS)
        self._output_size += len(text)
        if self._output_size >= _BLOCK_CHARACTERS:
            self._close_block()

    def _close_block(self) -> None:
        if self._outputs:
            self._blocks.append(outputs.pack(self._outputs))
        self._outputs, self._output_size = {}, 0


def _cap(text: str, limit: int) -> str:
    """Keep both ends: a log's verdict is at its end."""
    if len(text) <= limit:
        return text
    head, tail = limit * 3 // 4, limit // 4
    return f"{text[:head]}\n[… {len(text) - head - tail} characters left out …]\n{text[-tail:]}"

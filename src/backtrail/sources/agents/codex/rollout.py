"""A Codex rollout, record by record, in its paginated, legacy and oldest shapes."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from backtrail.base.git.layout import remote_name
from backtrail.model import SessionKind
from backtrail.sources.agents.codex import markup, tools
from backtrail.sources.agents.codex.usage import Meter, limits_seen
from backtrail.sources.base import Reading
from backtrail.sources.events import (
    Aside,
    Command,
    Event,
    Facts,
    Follows,
    Inherited,
    Prompt,
    PullRequestOpened,
    Reply,
    Retraction,
    Title,
    TurnEnded,
)
from backtrail.sources.readers.jsonl import Translator
from backtrail.sources.readers.plan_calls import plan_events
from backtrail.sources.readers.records import BROKEN, unknown_type
from backtrail.sources.readers.tool_calls import failure
from backtrail.sources.readers.values import block_text, digest, integer, mapping, mappings, moment, text
from backtrail.sources.readers.wrappers import tag_text

Json = dict[str, Any]

_BOOKKEEPING = (
    "compacted",
    "world_state",
    "retained_context",
    "inter_agent_communication_metadata",
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
# A fork's copy is written in one burst, so a pause this long ends it.
_COPY_SECONDS = 1.0


class State(tools.ToolState):
    created_at: float | None = None
    has_meta: bool = False
    # Whether messages come as events. Then `response_item` only repeats them, mixed with injected text.
    has_events: bool = False
    last_fallback: int = 0
    is_copying: bool = False
    has_dated_turns: bool = False
    last_copied_at: float | None = None
    own_from_ordinal: int | None = None
    is_answering: bool = False
    meter: Meter = msgspec.field(default_factory=Meter)


class Rollout(Translator[Json, State]):
    decoder = msgspec.json.Decoder(Json)
    state_type = State

    def __init__(self, reading: Reading, cuts: dict[int, Follows]) -> None:
        """`cuts` are the places that later files of the thread go back to, by ordinal."""
        super().__init__(reading)
        self._cuts = cuts

    def translate(self, record: Json) -> Iterator[Event]:
        for cut in sorted(self._cuts):
            if (integer(record.get("ordinal")) or 0) >= cut:
                yield self._cuts.pop(cut)
        kind, at = text(record.get("type")), moment(record.get("timestamp"))
        payload = mapping(record.get("payload"))
        if "payload" not in record and kind not in ("session_meta", "event_msg", "response_item"):
            kind, payload = _unwrapped_kind(record), record
        is_copy = self._is_copy(record, payload, at)
        if kind == "session_meta":
            yield from self._meta(payload, at)
        elif kind in ("event_msg", "response_item") and not payload:
            self.reading.skip(BROKEN)
        elif kind == "event_msg":
            yield from self._event(payload, at)
            if not is_copy:  # a copy has the time of the copying
                yield from limits_seen(mapping(payload.get("rate_limits")), at)
        elif kind == "token_usage_record":
            yield from self.state.meter.recorded(payload, at)
        elif kind == "response_item":
            yield from self._response_item(payload, at)
        elif kind == "turn_context":
            self.state.meter.model = model = text(payload.get("model"))
            yield Facts(cwd=text(payload.get("cwd")) or None, metadata={"model": model} if model else {})
        elif kind not in (*_BOOKKEEPING, "state"):
            self.reading.skip(unknown_type(kind))
        if is_copy:
            yield Inherited()

    def _is_copy(self, record: Json, payload: Json, at: float | None) -> bool:
        """Whether this record is part of the history that a fork or subagent copied from its parent."""
        state, ordinal = self.state, integer(record.get("ordinal"))
        if state.own_from_ordinal is not None and ordinal is not None:
            return ordinal < state.own_from_ordinal
        if not state.is_copying:
            return False
        # Records are restamped, but a turn keeps its own start time, in whole seconds.
        started = moment(payload.get("started_at")) if payload.get("type") == "task_started" else None
        paused = bool(at and state.last_copied_at and at - state.last_copied_at >= _COPY_SECONDS)
        if started and state.created_at:
            state.has_dated_turns = True
            state.is_copying = started < state.created_at - 1 or (started <= state.created_at and not paused)
        elif paused and not state.has_dated_turns:
            state.is_copying = False
        state.last_copied_at = at
        return state.is_copying

    def _meta(self, meta: Json, at: float | None) -> Iterator[Event]:
        state = self.state
        if state.has_meta:
            if digest(text(meta.get("id"))) != state.thread:
                state.is_copying, state.last_copied_at = True, at
            return
        state.has_meta, state.has_events = True, meta.get("history_mode") == "paginated"
        state.thread = digest(text(meta.get("id")))
        state.created_at = moment(meta.get("timestamp")) or at
        state.own_from_ordinal = integer(meta.get("subagent_history_start_ordinal"))
        spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
        kind = thread_kind(text(meta.get("thread_source")), meta.get("source"))
        parent = text(meta.get("parent_thread_id")) or text(spawn.get("parent_thread_id"))
        remote = remote_name(text(mapping(meta.get("git")).get("repository_url")))
        yield Facts(
            metadata={"git_remote": remote} if remote else {},
            cwd=text(meta.get("cwd")) or None,
            branch=text(mapping(meta.get("git")).get("branch")) or None,
            created_at=state.created_at,
            kind=kind,
            parent_id=parent if parent and kind else None,
            forked_from=text(meta.get("forked_from_id")) or None,
        )
        if kind == "subagent":
            yield Title(text(meta.get("agent_path")).rpartition("/")[2].replace("_", " "))

    def _event(self, event: Json, at: float | None) -> Iterable[Event]:
        state = self.state
        match event.get("type"):
            case "item_completed":
                return self._item(mapping(event.get("item")), at)
            case "task_started":
                state.has_events, state.meter.turn = True, digest(text(event.get("turn_id")))
            case "token_count":
                return state.meter.counted(mapping(event.get("info")), at)
            case "user_message":
                return self._prompt(text(event.get("message")), at, has_image=bool(event.get("images")))
            case "agent_message":
                return self._reply(text(event.get("message")), event.get("phase"), at)
            case "task_complete" | "turn_aborted" | "error":
                return self._turn_end(event, at)
            case "patch_apply_end":
                return tools.patch_events(state, event, at)
            case "exec_command_end":
                return tools.command_events(state, event, at)
            case "thread_rolled_back":
                return [Retraction(prompts=integer(event.get("num_turns")) or 0)]
        return ()

    def _item(self, item: Json, at: float | None) -> Iterable[Event]:
        content = item.get("content")
        match item.get("type"):
            case "UserMessage":
                has_image = any("image" in text(part.get("type")).lower() for part in mappings(content))
                return self._prompt(block_text(content), at, has_image=has_image)
            case "AgentMessage":
                return self._reply(block_text(content, ""), item.get("phase"), at)
            case "Plan":
                return plan_events(text(item.get("text")), at)
            case "FileChange":
                return tools.patch_events(self.state, item, at)
            case "CommandExecution" if item.get("source") != "user_shell":
                return tools.command_events(self.state, item, at)
        return ()

    def _response_item(self, item: Json, at: float | None) -> Iterator[Event]:
        state, kind = self.state, item.get("type")
        state.meter.has_answered |= item.get("role") not in ("user", "developer", "system")
        if kind in _CALLS:
            state.is_answering = True
            yield from tools.call_events(state, item, at)
        elif kind in _OUTPUTS:
            yield from tools.output_events(state, item, at)
        elif kind == "agent_message":
            yield Aside("agent message", block_text(item.get("content")), at)
        elif kind == "message":
            said = block_text(item.get("content"))
            if item.get("role") == "user" and said.startswith("<user_shell_command>"):
                yield Command(f"!{tag_text(said, 'command') or ''}", at)
            elif item.get("role") == "assistant":
                yield from plan_events(tag_text(said, "proposed_plan") or "", at)
            if not state.has_events:
                yield from self._message_without_event(text(item.get("role")), said, at)

    def _message_without_event(self, role: str, said: str, at: float | None) -> Iterator[Event]:
        if role == "user" and (typed := markup.typed(said)):
            self.state.last_fallback, self.state.is_answering = digest(typed), True
            yield from _prompt_events(typed, at, queued=False)
        elif (
            role == "assistant" and digest(said := markup.PLAN_BLOCK.strip(said)) != self.state.last_fallback
        ):
            self.state.last_fallback = digest(said)
            yield from _reply_events(said, at, final=True)

    def _is_repeat(self, said: str) -> bool:
        """The first message event can follow the same text as a response item."""
        state = self.state
        is_repeat = not state.has_events and digest(said) == state.last_fallback
        state.has_events = True
        return is_repeat

    def _prompt(self, said: str, at: float | None, *, has_image: bool) -> Iterator[Event]:
        typed = markup.typed(said) or ("[image]" if has_image else "")
        if typed and not self._is_repeat(typed):
            yield from _prompt_events(typed, at, queued=self.state.is_answering and bool(self.state.calls))
            self.state.is_answering = True

    def _reply(self, said: str, phase: Any, at: float | None) -> Iterator[Event]:
        said = markup.PLAN_BLOCK.strip(said)
        self.state.is_answering = True
        if not self._is_repeat(said):
            yield from _reply_events(said, at, final=phase != "commentary")

    def _turn_end(self, event: Json, at: float | None) -> Iterator[Event]:
        was_answering, self.state.is_answering = self.state.is_answering, False
        self.state.end_turn()
        error = event if event["type"] == "error" else event.get("error")
        if error:
            message = text(error) or text(mapping(error).get("message"))
            yield failure(message, at, mapping(error).get("codex_error_info"))
        elif event["type"] == "turn_aborted":
            yield TurnEnded("interrupted", at=at)
        elif was_answering:  # /compact and ! lines are turns too, but finish nobody's task
            yield TurnEnded()


def _prompt_events(typed: str, at: float | None, *, queued: bool) -> Iterator[Event]:
    if markup.AUTOMATION.match(typed):
        yield Facts(kind="scheduled")
    plan, request = markup.plan_and_request(typed)
    yield from plan_events(plan, at)
    yield Prompt(request, at, queued=queued)


def _reply_events(said: str, at: float | None, *, final: bool) -> Iterator[Event]:
    if said == markup.END_OF_IMPORT:
        yield Inherited()
        return
    shown = markup.spoken(said)
    # A reply has no id. It goes by its time and its text as written, whatever is taken out of that.
    yield Reply(shown, at, None if shown == said else f"{at}\0{said}", final=final)
    if shown != said:
        yield Aside("imported", markup.imported_tool_text(said), at)
        yield from map(PullRequestOpened, markup.created_pull_requests(said))


def thread_kind(thread_source: str, source: Any) -> SessionKind | None:
    subagent = mapping(source).get("subagent")
    if thread_source == "guardian_review" or mapping(subagent).get("other") == "guardian":
        return "review"
    if thread_source in ("automation", "scheduled", "memory_consolidation"):
        return "scheduled"
    return "subagent" if subagent or thread_source == "subagent" else None


def _unwrapped_kind(record: Json) -> str:
    """The oldest rollouts have no envelope: a header, then bare response items."""
    if "record_type" in record:
        return "state"
    if "type" not in record:
        return "session_meta" if "id" in record and "timestamp" in record else ""
    return (
        "response_item"
        if record["type"] in ("message", "reasoning", *_CALLS, *_OUTPUTS)
        else text(record["type"])
    )

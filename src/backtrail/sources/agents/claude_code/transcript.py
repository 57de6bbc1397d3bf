"""A Claude Code transcript, row by row."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from backtrail.base.paths import recorded_path
from backtrail.sources.agents.claude_code import work
from backtrail.sources.agents.claude_code.automation import Automation
from backtrail.sources.agents.claude_code.queue import PromptQueue
from backtrail.sources.agents.claude_code.rewinds import Chain
from backtrail.sources.agents.claude_code.tools import ToolState, call_events, result_events
from backtrail.sources.agents.claude_code.typed import HandedPlan, command_line, handed_plan, typed_event
from backtrail.sources.base import Reading
from backtrail.sources.events import (
    Aside,
    Command,
    Event,
    Facts,
    Inherited,
    Prompt,
    PullRequestOpened,
    Reply,
    Title,
    TurnEnded,
)
from backtrail.sources.readers.jsonl import Translator
from backtrail.sources.readers.plan_calls import plan_events
from backtrail.sources.readers.records import BROKEN, unknown_type
from backtrail.sources.readers.tool_calls import failure
from backtrail.sources.readers.values import block_text, digest, mapping, mappings, moment, text
from backtrail.sources.readers.wrappers import tag_text

_BOOKKEEPING_TYPES = """
    agent-color agent-name agent-setting api-request api-request-blob api-request-route api-request-shape
    atis-latch attribution-snapshot bridge-session call-started content-replacement cost-state declined-call
    file-history-delta file-history-snapshot last-prompt mode permission-mode progress
    marble-origami-commit marble-origami-snapshot speculation-accept tag task-summary tools-used
    worktree-state
"""
_BOOKKEEPING = frozenset(_BOOKKEEPING_TYPES.split())
_CONVERSATION = ("user", "assistant", "system", "attachment")
# Nearly every row repeats the branch and the model.
_name_digest = lru_cache(maxsize=16)(digest)


class Row(Struct, rename="camel"):
    """The fields that matter, untyped so that one odd value does not cost the row."""

    type: Any = None
    subtype: Any = None
    uuid: Any = None
    parent_uuid: Any = None
    version: Any = None
    entrypoint: Any = None
    prompt_source: Any = None
    plan_content: Any = None
    operation: Any = None
    pr_url: Any = None
    timestamp: Any = None
    session_id: Any = None
    request_session_id: Any = None
    forked_from: Any = None
    cwd: Any = None
    git_branch: Any = None
    is_sidechain: Any = None
    is_meta: Any = None
    is_compact_summary: Any = None
    is_api_error_message: Any = None
    error: Any = None
    origin: Any = None
    message: Any = None
    content: Any = None
    attachment: Any = None
    command_run: Any = None
    ai_title: Any = None
    custom_title: Any = None
    summary: Any = None
    leaf_uuid: Any = None
    permission_mode: Any = None
    tool_use_id: Any = None
    parent_tool_use_id: Any = msgspec.field(default=None, name="parentToolUseID")
    tool_denial_by_person: Any = None
    quota_limits: Any = None
    data: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)
    tool_use_result: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)


class State(ToolState):
    has_cwd: bool = False
    branch: int = 0
    model: int = 0
    has_ai_title: bool = False
    has_own_rows: bool = False
    copied_from: str | None = None
    queue: PromptQueue = msgspec.field(default_factory=PromptQueue)
    chain: Chain = msgspec.field(default_factory=Chain)
    automation: Automation = msgspec.field(default_factory=Automation)
    # Summaries by the row that they end on: older clients also file other sessions' summaries here.
    summaries: dict[str, str] = msgspec.field(default_factory=dict)


class Transcript(Translator[Row, State]):
    decoder = msgspec.json.Decoder(Row)
    state_type = State

    def __init__(self, reading: Reading, session_id: str, *, is_subagent: bool) -> None:
        super().__init__(reading)
        self._id = session_id
        self._is_subagent = is_subagent

    def translate(self, record: Row) -> Iterable[Event]:
        kind = text(record.type)
        self.state.permission_mode = text(record.permission_mode) or self.state.permission_mode
        if kind == "call-started" or (kind == "progress" and b"hook_progress" not in bytes(record.data)[:50]):
            self.state.note_started(text(record.tool_use_id) or text(record.parent_tool_use_id))
        if kind in _CONVERSATION:
            return self._conversation(record)
        if kind == "ai-title":
            self.state.has_ai_title = True
            return [Title(text(record.ai_title))]
        if kind == "custom-title":
            return [Title(text(record.custom_title), by_user=True)]
        if kind == "summary":
            return self._summary(record)
        if kind == "pr-link":
            return [PullRequestOpened(text(record.pr_url))]
        if kind == "queue-operation":
            self.state.queue.change(text(record.operation), record.content, moment(record.timestamp))
        elif kind not in _BOOKKEEPING:
            self.reading.skip(unknown_type(kind))
        return ()

    def _summary(self, row: Row) -> list[Event]:
        if self.state.has_ai_title:
            return []
        leaf = text(row.leaf_uuid)
        if leaf and not self.state.has_cwd:
            self.state.summaries[str(digest(leaf))] = text(row.summary)
            return []
        return [Title(text(row.summary))]

    def _conversation(self, row: Row) -> Iterator[Event]:
        at, key = moment(row.timestamp), text(row.uuid) or None
        if row.is_sidechain is True and not self._is_subagent:
            if row.type == "assistant":
                yield Aside("subagent", block_text(mapping(row.message).get("content")), at, key)
                yield from work.tokens_used(mapping(row.message), key, at)
            return
        yield from self._facts(row)
        is_conversation = row.type == "assistant"
        if row.type == "user":
            events = list(self._user(row, at, key))
            is_conversation = bool(events)
            yield from events
        elif row.type == "assistant":
            yield from self._assistant(row, at, key)
        elif row.type == "system":
            yield from self._system(row, at, key)
        else:
            yield from self._attachment(mapping(row.attachment), at, key)
        yield from self._lineage_after(row)
        self.state.chain.pass_by(key or "", text(row.parent_uuid), is_conversation=is_conversation)

    def _facts(self, row: Row) -> Iterator[Event]:
        state = self.state
        if not state.has_cwd and text(row.cwd):
            state.has_cwd = True
            yield Facts(cwd=row.cwd, parent_id=text(row.session_id) or None if self._is_subagent else None)
        if (
            text(row.git_branch) not in ("", "HEAD")
            and (branch := _name_digest(row.git_branch)) != state.branch
        ):
            state.branch = branch
            yield Facts(branch=row.git_branch)
        if state.summaries and not state.has_ai_title:
            yield Title(state.summaries.pop(str(digest(text(row.uuid))), ""))

    def _lineage_before(self, row: Row) -> Iterator[Event]:
        """Some versions leave the parent's id on copied prompts; the first prompt with ours ends the copy."""
        state, owner = self.state, text(row.session_id)
        if self._is_subagent or state.has_own_rows or not owner:
            return
        if owner != self._id:
            state.copied_from = owner
        elif not _is_tool_result(row):
            state.has_own_rows = True
            if state.copied_from:
                yield Facts(forked_from=state.copied_from)
                yield Inherited()

    def _lineage_after(self, row: Row) -> Iterator[Event]:
        parent = text(mapping(row.forked_from).get("sessionId")) or text(row.request_session_id)
        if parent and parent not in (self._id, row.session_id) and not self._is_subagent:
            yield Facts(forked_from=parent)
            yield Inherited()

    def _user(self, row: Row, at: float | None, key: str | None) -> Iterator[Event]:
        content = mapping(row.message).get("content")
        if not isinstance(content, str | list):
            self.reading.skip(BROKEN)
            return
        if handed := handed_plan(block_text(content), text(row.plan_content)):
            yield from self._handed_plan(handed, row, at)
            return
        yield from self._lineage_before(row)
        for block in mappings(content):
            if block.get("type") == "tool_result":
                by_person = row.tool_denial_by_person is True
                yield from result_events(self.state, block, row.tool_use_result, at, by_person=by_person)
        if row.is_meta is True or row.is_compact_summary is True:
            return
        if (
            _is_human(row.origin)
            and row.prompt_source != "system"
            and (event := typed_event(content, at, key))
        ):
            yield from self._typed(event, row)

    def _typed(self, event: Event, row: Row) -> Iterator[Event]:
        state = self.state
        if isinstance(event, Prompt):
            yield from state.queue.before_prompt(event.text)
        if isinstance(event, Prompt | Command) and event.key and not self._is_subagent:
            yield from state.chain.before_typed(
                event.key,
                text(row.parent_uuid),
                is_prompt=isinstance(event, Prompt),
                can_rewind=not text(row.version).startswith(("0.", "1.")),
            )
        yield event
        if isinstance(event, Prompt):
            facts = state.automation.after_prompt(event.text, text(row.entrypoint), text(row.cwd))
            yield from () if self._is_subagent else facts

    def _handed_plan(self, handed: HandedPlan, row: Row, at: float | None) -> Iterator[Event]:
        state, planned_in = self.state, handed.planned_in
        # Some versions begin the file with rows that still have the planning session's id.
        if row.session_id in (self._id, planned_in):
            planned_in = planned_in or state.copied_from
            state.copied_from, state.has_own_rows = None, True
        state.plan, state.has_presented_plan = handed.plan, True
        state.automation.has_prompt = True
        yield Facts(continued_from=None if planned_in == self._id else planned_in)
        yield from plan_events(handed.plan, at)
        yield Prompt(handed.words, at, text(row.uuid) or None, queued=True)

    def _assistant(self, row: Row, at: float | None, key: str | None) -> Iterator[Event]:
        message = mapping(row.message)
        content, model = message.get("content"), text(message.get("model"))
        if not isinstance(content, str | list):
            self.reading.skip(BROKEN)
            return
        yield from self.state.queue.before_reply(at)
        said = block_text(content, "\n\n")
        if row.is_api_error_message is True:
            yield failure(said, at, row.error)
            yield from work.limit_reached(mapping(row.quota_limits), at)
            return
        if model == "<synthetic>":
            return
        if (model_digest := _name_digest(model)) != self.state.model:
            self.state.model = model_digest
            yield Facts(metadata={"model": model} if model else {})
        if said and said != "(no content)":
            yield Reply(
                said, at, key, text(message.get("id")) or None, message.get("stop_reason") != "tool_use"
            )
        for block in mappings(content):
            if block.get("type") == "tool_use":
                yield from call_events(self.state, block, at)
        yield from work.tokens_used(message, key, at)

    def _system(self, row: Row, at: float | None, key: str | None) -> Iterator[Event]:
        content = text(row.content)
        if row.subtype == "turn_duration":
            yield TurnEnded()
        elif row.subtype == "away_summary":
            yield Aside("recap", content, at, key)
        elif row.subtype == "local_command" and (line := command_line(content)):
            yield Command(line, at, key)
        elif mapping(row.command_run).get("command") == "recap":
            yield Aside("recap", tag_text(content, "local-command-stdout") or content, at, key)

    def _attachment(self, attachment: dict[str, Any], at: float | None, key: str | None) -> Iterator[Event]:
        if plan_path := text(attachment.get("planFilePath")):
            self.state.plan_name = recorded_path(plan_path).name
        is_typed = _is_human(attachment.get("origin")) and attachment.get("commandMode") in (None, "prompt")
        if attachment.get("type") != "queued_command" or not is_typed or attachment.get("isMeta") is True:
            return
        self.state.queue.saw_attachment()
        if event := typed_event(attachment.get("prompt"), at, key, queued=True):
            yield event


def _is_human(origin: Any) -> bool:
    return mapping(origin).get("kind") in (None, "human")


def _is_tool_result(row: Row) -> bool:
    return any(block.get("type") == "tool_result" for block in mappings(mapping(row.message).get("content")))

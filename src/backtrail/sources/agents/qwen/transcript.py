"""A Qwen Code transcript, record by record."""

from collections.abc import Iterator

from backtrail.sources.base import Reading
from backtrail.sources.events import (
    Command,
    Event,
    Facts,
    Inherited,
    Prompt,
    Reply,
    Title,
    TodoList,
    TurnEnded,
)
from backtrail.sources.readers.branches import Json, TreeState, TreeTranslator
from backtrail.sources.readers.format_checks import ExpectedFields
from backtrail.sources.readers.genai import KINDS, spoken_parts, tool_result
from backtrail.sources.readers.records import unknown_type
from backtrail.sources.readers.tool_calls import call_events, failure
from backtrail.sources.readers.values import digest, mapping, mappings, moment, nested, text, todos
from backtrail.sources.readers.wrappers import Wrappers

EXPECTED_FIELDS = (
    ExpectedFields("type", "user", ("uuid", "timestamp", "cwd", "message.parts"), is_usual=True),
    ExpectedFields("type", "assistant", ("uuid", "message.parts")),
    ExpectedFields("type", "tool_result", ("message.parts",)),
    ExpectedFields("subtype", "custom_title", ("systemPayload.customTitle",)),
)

# These name a parent, but the next record of the conversation does not name them.
_BESIDE_THE_CHAIN = ("session_artifact_", "session_sources_snapshot", "managed_session_")
_INJECTED = Wrappers(("system-reminder", "task-notification", "qwen:user-prompt-submit-context"))


class State(TreeState):
    context: int = 0


class Transcript(TreeTranslator[State]):
    state_type = State
    id_field, parent_field = "uuid", "parentUuid"

    def __init__(self, reading: Reading, parent_id: str | None) -> None:
        super().__init__(reading)
        self._parent_id = parent_id

    def is_node(self, record: Json) -> bool:
        return super().is_node(record) and not text(record.get("subtype")).startswith(_BESIDE_THE_CHAIN)

    def record_events(self, record: Json) -> Iterator[Event]:
        kind, at = text(record.get("type")), moment(record.get("timestamp"))
        key = text(record.get("uuid")) or None
        cwd, branch = text(record.get("cwd")), text(record.get("gitBranch"))
        if (context := digest(f"{cwd}\0{branch}")) != self.state.context:
            self.state.context = context
            yield Facts(cwd=cwd, branch=None if branch == "HEAD" else branch, parent_id=self._parent_id)
        if kind == "user":
            yield from _user(record, at, key)
        elif kind == "assistant":
            yield from _assistant(record, at, key)
        elif kind == "tool_result":
            yield from _results(record, at)
        elif kind == "system":
            yield from _system(text(record.get("subtype")), mapping(record.get("systemPayload")), at, key)
        else:
            self.reading.skip(unknown_type(kind))
        if parent := text(nested(record, "forkedFrom.sessionId")):
            yield Facts(forked_from=parent)
            yield Inherited()


def function_calls(record: Json) -> list[Json]:
    parts = mappings(nested(record, "message.parts"))
    return [call for part in parts if (call := mapping(part.get("functionCall")))]


def answered_calls(record: Json) -> list[str]:
    in_parts = [nested(part, "functionResponse.id") for part in mappings(nested(record, "message.parts"))]
    return list(dict.fromkeys(filter(None, map(text, [nested(record, "toolCallResult.callId"), *in_parts]))))


def request_failure(payload: Json, at: float | None) -> TurnEnded | None:
    """A failed model request shows only in telemetry. The client's side requests do not end a turn."""
    event = mapping(payload.get("uiEvent"))
    is_own = "########" in text(event.get("prompt_id")) and not event.get("subagent_name")
    if event.get("event.name") != "qwen-code.api_error" or not is_own:
        return None
    return failure(text(event.get("error_message")) or text(event.get("error")), at, event.get("status_code"))


def _user(record: Json, at: float | None, key: str | None) -> Iterator[Event]:
    subtype = record.get("subtype")
    is_queued = subtype == "mid_turn_user_message"
    if record.get("provenance") in (None, "real_user") and subtype not in ("notification", "cron"):
        parts = map(_INJECTED.strip, spoken_parts(nested(record, "message.parts")))
        said = text(nested(record, "systemPayload.displayText")) or next(filter(None, parts), "")
        yield Prompt(said, at, key, queued=is_queued)


def _assistant(record: Json, at: float | None, key: str | None) -> Iterator[Event]:
    calls, said = function_calls(record), "".join(spoken_parts(nested(record, "message.parts")))
    if model := text(record.get("model")):
        yield Facts(metadata={"model": model})
    # Records that share a uuid are pieces of one message.
    yield Reply(said, at, key and f"{key}/{digest(said)}", final=not calls)
    for call in calls:
        yield from call_events(text(call.get("id")), text(call.get("name")), call.get("args"), at, KINDS)


def _results(record: Json, at: float | None) -> Iterator[Event]:
    outcome = mapping(record.get("toolCallResult"))
    status, display = outcome.get("status"), outcome.get("resultDisplay")
    for call_id in answered_calls(record):
        yield tool_result(call_id, nested(record, "message.parts"), status, at, display)
    if mapping(display).get("type") == "todo_list":
        yield TodoList(todos(mapping(display).get("todos"), "content"))
    if status == "cancelled":
        yield TurnEnded("interrupted", at=at)


def _system(subtype: str, payload: Json, at: float | None, key: str | None) -> Iterator[Event]:
    if subtype == "custom_title":
        yield Title(text(payload.get("customTitle")), by_user=payload.get("titleSource") != "auto")
    elif subtype == "slash_command":
        if payload.get("phase") == "invocation" and payload.get("hiddenInvocation") is not True:
            yield Command(text(payload.get("rawCommand")), at, key)
    elif subtype == "parent_session":
        # Another session started this one, but it is resumed and listed like any other.
        yield Facts(parent_id=text(payload.get("parentSessionId")), kind="main")
    elif subtype == "ui_telemetry" and (failed := request_failure(payload, at)):
        yield failed
    elif subtype == "turn_result" and payload.get("state") == "error":
        yield failure(text(nested(payload, "error.message")), at, nested(payload, "error.code"))
    elif subtype == "turn_result":
        yield TurnEnded("interrupted" if payload.get("state") == "cancelled" else "finished", at=at)

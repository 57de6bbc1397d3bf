"""Continue: `~/.continue/sessions`, or `$CONTINUE_GLOBAL_DIR/sessions`."""

from collections.abc import Iterator
from pathlib import Path

from backtrail.base.regexes import regex
from backtrail.model import Check, Session, ToolKind
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import (
    Command,
    Continued,
    Event,
    Facts,
    FileChanged,
    Prompt,
    Reply,
    Title,
    TodoList,
    TokensUsed,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.readers.changes import named_path
from backtrail.sources.readers.documents import Document, Json, TextKeys, read_document
from backtrail.sources.readers.editors.places import file_path
from backtrail.sources.readers.files import entries, file_ref, read_side_json
from backtrail.sources.readers.format_checks import ExpectedFields, check_files
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.tokens import tokens_used
from backtrail.sources.readers.tool_calls import CallIds, call_events, refusal_events, result_events
from backtrail.sources.readers.values import (
    block_text,
    checklist,
    digest,
    mapping,
    mappings,
    moment,
    nested,
    text,
)
from backtrail.sources.registration import Registration

_EXPECTED_FIELDS = (
    ExpectedFields("message.role", "user", ("message.content",), is_usual=True),
    ExpectedFields("message.role", "assistant", ("message.content",)),
)
# The command line's tools, then the editor extensions'.
_KINDS: dict[str, ToolKind] = {
    "Bash": "shell",
    "Edit": "edit",
    "MultiEdit": "edit",
    "Write": "edit",
    "AskQuestion": "question",
    "Subagent": "subagent",
    "run_terminal_command": "shell",
    "create_new_file": "edit",
    "edit_existing_file": "edit",
    "multi_edit": "edit",
    "single_find_and_replace": "edit",
}
_INDEX = "sessions.json"
_PLACEHOLDER_TITLES = ("Untitled Session", "New Session")
_REFUSAL = regex(r"Permission denied by user")
_RAN_BY_USER = "shell-"
_DIFF = "\nDiff:\n"


class Continue(Source):
    name = "continue"
    label = "Continue"
    programs = ("cn",)
    service_commands = ("serve",)

    @property
    def folder(self) -> Path:
        return self.root.agent_folder("CONTINUE_GLOBAL_DIR", ".continue")

    def folders(self) -> list[Path]:
        return [self.folder / "sessions"]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        index = mappings(read_side_json(self.folders()[0] / _INDEX))
        started = {text(item.get("sessionId")): str(item.get("dateCreated")) for item in index}
        for entry in entries(self.folders()[0], warn):
            session_id = entry.name.removesuffix(".json")
            if entry.name not in (session_id, _INDEX):
                began = started.get(session_id, "")
                yield from filter(None, [file_ref(session_id, entry.path, warn, extra=began, hint=began)])

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        was_read = reading.mark is not None
        fields, history = _document(ref.path, reading)
        folder = text(fields.get("workspaceDirectory"))
        summary = text(history[0].get("conversationSummary")) if history else ""
        if summary and was_read:
            yield Continued()  # compacting drops the earlier messages from the file, but they still stand
        # The file holds no time at all.
        yield Facts(
            cwd=file_path(folder) if "://" in folder else folder,
            created_at=moment(int(ref.hint) if ref.hint.isdecimal() else ref.hint),
            updated_at=ref.modified,
        )
        if fields.get("title") not in _PLACEHOLDER_TITLES:
            yield Title(text(fields.get("title")))
        keys, ids = TextKeys(f"{ref.id}/{digest(summary)}"), CallIds()
        for item in history:
            yield from _item_events(item, keys, ids, ref.modified)

    def checks(self) -> Iterator[Check]:
        refs = self.scan(lambda _: None)
        return check_files(
            self.name, self.label, refs, _EXPECTED_FIELDS, lambda path: _document(path, Reading()).records
        )

    def resume_argv(self, session: Session) -> list[str]:
        """`--resume` takes no id, and continues whichever session was written last."""
        newest = max(self.scan(lambda _: None), key=lambda ref: ref.modified, default=None)
        way = (
            ["--resume"]
            if newest and newest.id == session.id and not session.host
            else ["--fork", session.id]
        )
        return [*self.root.env_prefix(session, "CONTINUE_GLOBAL_DIR", self.folder), "cn", *way]

    def registration(self) -> Registration:
        return Registration(
            label=self.label,
            servers_file=self.folder / "mcpServers/backtrail.json",
            advice="Only Continue's extensions read this file. For `cn`, add the server to config.yaml.",
        )


def _document(path: str, reading: Reading) -> Document:
    return read_document(path, "history", {"message"}, reading)


def _item_events(item: Json, keys: TextKeys, ids: CallIds, saved_at: float) -> Iterator[Event]:
    message = mapping(item.get("message"))
    said = block_text(message.get("content"))
    if message.get("role") == "user":
        yield Prompt(said, key=keys.of(said))
    elif message.get("role") == "assistant":
        states = mappings(item.get("toolCallStates")) or mappings([item.get("toolCallState")])
        if said != item.get("conversationSummary"):
            yield Reply(said, key=keys.of(said), final=not states)
        for state in states:
            if (call_id := ids.new(state.get("toolCallId"))).startswith(_RAN_BY_USER):
                yield Command(f"!{text(nested(state, 'parsedArgs.command'))}", key=call_id)
            else:
                yield from _call(state, call_id)
        if usage := mapping(message.get("usage")):
            yield Facts(metadata={"model": model} if (model := text(usage.get("model"))) else {})
            # Without the session's id in its key, a fork's copy of a request counts once.
            yield _tokens(str(digest(repr(message))), usage, saved_at)


def _call(state: Json, call_id: str) -> Iterator[Event]:
    function, status = mapping(nested(state, "toolCall.function")), state.get("status")
    name = text(function.get("name"))
    arguments = mapping(state.get("parsedArgs")) or mapping(decode_embedded(function.get("arguments")))
    output = "\n".join(text(part.get("content")) for part in mappings(state.get("output")))
    yield from call_events(call_id, name, arguments, None, _KINDS)
    if status == "done" and name == "Checklist":
        yield TodoList(checklist(arguments.get("checklist")))
    if status == "canceled" and not output:  # an extension's Reject button
        yield from refusal_events(call_id)
    elif status in ("done", "errored", "canceled"):
        patch = output.partition(_DIFF)[2] if _KINDS.get(name) == "edit" else ""
        changes = [FileChanged(call_id, named_path(arguments), patch)] if patch else []
        # A command that failed is `done` too, unless it wrote to its error stream.
        ok = None if status == "done" and _KINDS.get(name) == "shell" else status == "done"
        yield from result_events(ToolResult(call_id, ok, output), _REFUSAL, changes)
    if status == "canceled":
        yield TurnEnded("interrupted")


def _tokens(key: str, usage: Json, at: float) -> TokensUsed:
    """Only Anthropic's counts have `cache_read_tokens`, and only they leave the cache out of the prompt."""
    details = mapping(usage.get("prompt_tokens_details"))
    is_apart = "cache_read_tokens" in details or "cache_write_tokens" in details
    cache = ("cache_read_tokens", "cache_write_tokens") if is_apart else ("cached_tokens",)
    fields = ("prompt_tokens", "completion_tokens", *cache)
    return tokens_used(key, usage.get("model"), at, usage | details, fields, cache_inside=not is_apart)

"""What `doctor` checks about Gemini CLI."""

from collections.abc import Iterator
from pathlib import Path

from backtrail.model import Check
from backtrail.sources.agents.gemini.journal import Json, records
from backtrail.sources.base import Reading, Ref
from backtrail.sources.readers.format_checks import ExpectedFields, check_files
from backtrail.sources.readers.settings_files import read_setting
from backtrail.sources.readers.values import mapping, mappings, text

_EXPECTED_FIELDS = (
    ExpectedFields("type", "header", ("sessionId", "projectHash")),
    ExpectedFields("type", "user", ("id", "timestamp", "content"), is_usual=True),
    ExpectedFields("type", "gemini", ("id", "content")),
    ExpectedFields("type", "toolCalls", ("name", "args", "status")),
)


def checks(source: str, label: str, refs: list[Ref]) -> Iterator[Check]:
    yield from check_files(source, label, refs, _EXPECTED_FIELDS, _labelled_records)
    if refs:
        settings = Path(refs[0].hint.project).parents[1] / "settings.json"
        retention = mapping(read_setting(settings, "general.sessionRetention"))
        age = text(retention.get("maxAge")) or "30d"
        kept = "keeps its chats" if retention.get("enabled") is False else f"deletes chats after {age}"
        yield Check(f"{source}: retention", "ok", f"{label} {kept} (`general.sessionRetention`).")


def _labelled_records(path: str) -> Iterator[Json]:
    """The header and the tool calls have no `type` of their own."""
    for index, record in enumerate(records(path, Reading())):
        yield record if index else record | {"type": "header"}
        yield from (call | {"type": "toolCalls"} for call in mappings(record.get("toolCalls")))

"""What `doctor` checks about VS Code: that its newest chats still have the fields that are read."""

from collections.abc import Iterator
from pathlib import Path

from backtrail.base.text.prose import count
from backtrail.errors import SourceError
from backtrail.model import Check
from backtrail.sources.agents.vscode.document import load_document
from backtrail.sources.agents.vscode.requests import missing_field
from backtrail.sources.agents.vscode.storage import chats
from backtrail.sources.agents.vscode.transcript import transcript_events
from backtrail.sources.base import Reading, Ref
from backtrail.sources.readers.format_checks import SAMPLE_SIZE, moved, unreadable

_NAME = "vscode: format"


def checks(user_folders: list[Path]) -> Iterator[Check]:
    refs = sorted((ref for ref in chats(user_folders, lambda _: None) if ref.size), key=lambda r: -r.modified)
    for ref in refs[:SAMPLE_SIZE]:
        try:
            problem = _problem(ref)
        except (SourceError, OSError) as error:
            yield unreadable(_NAME, SourceError(f"cannot read {ref.path}: {error}"))
            return
        if problem:
            yield moved(_NAME, "VS Code", f"{ref.path} {problem}.")
            return
    if refs:
        yield Check(
            _NAME,
            "ok",
            f"Requests and responses are in place in {count(len(refs[:SAMPLE_SIZE]), 'recent chat')}.",
        )


def _problem(ref: Ref) -> str | None:
    reading = Reading()
    if not ref.hint.document:
        is_read = list(transcript_events(ref.path, reading)) or not reading.skipped
        return None if is_read else "has no `session.start` or `user.message` event"
    document = load_document(ref.path, reading)
    if unknown := next((reason for reason in reading.skipped if reason.startswith("of unknown")), None):
        return f"has journal operations {unknown}"
    return f"has no {missing}" if (missing := missing_field(document)) else None

"""What `doctor` checks about Claude Code."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail.base.text.prose import count
from backtrail.errors import SourceError
from backtrail.model import Check
from backtrail.sources.base import Ref
from backtrail.sources.readers.files import read_side_json, read_side_text
from backtrail.sources.readers.format_checks import ExpectedFields, check_files, moved
from backtrail.sources.readers.records import BadRecord, decode_any
from backtrail.sources.readers.values import integer, mapping

_LABEL = "Claude Code"
_DEFAULT_RETENTION_DAYS = 30
EXPECTED_FIELDS = (
    ExpectedFields("type", "user", ("message.content", "timestamp", "cwd"), is_usual=True),
    ExpectedFields("type", "assistant", ("message.content", "timestamp"), is_usual=True),
    ExpectedFields("type", "ai-title", ("aiTitle",)),
    ExpectedFields("type", "custom-title", ("customTitle",)),
)


def checks(folder: Path, refs: Iterable[Ref]) -> Iterator[Check]:
    yield from check_files("claude-code", _LABEL, refs, EXPECTED_FIELDS)
    yield from _status_files(folder / "sessions")
    if (folder / "projects").is_dir():
        yield _retention(folder / "settings.json")


def _status_files(folder: Path) -> Iterator[Check]:
    name = "claude-code: live status"
    records = {path: record for path in folder.glob("*.json") if (record := mapping(read_side_json(path)))}
    lost = [
        field for field in ("pid", "sessionId", "status") if all(field not in r for r in records.values())
    ]
    if records and lost:
        check = moved(name, _LABEL, f"The status files in {folder} have no `{'` or `'.join(lost)}`.")
        # Older versions wrote no status; their running sessions are still seen.
        check.status = "warn" if lost == ["status"] else "fail"
        yield check
    elif records:
        yield Check(name, "ok", f"The known fields are in place in {count(len(records), 'status file')}.")


def _retention(settings: Path) -> Check:
    name = "claude-code: retention"
    try:
        text = read_side_text(settings)
        value = mapping(decode_any(text) if text and text.strip() else {}).get("cleanupPeriodDays")
    except (SourceError, BadRecord):
        detail = f"{settings} is not readable JSON, so it is unknown when transcripts are deleted."
        return Check(name, "warn", detail, "Correct that file.")
    days = _DEFAULT_RETENTION_DAYS if value is None else integer(value)
    if days is None or days < 1:
        detail = f"`cleanupPeriodDays` in {settings} is {value!r}, so transcripts may not be kept at all."
        return Check(name, "warn", detail, "Set it to a whole number of days, such as 365.")
    origin = "the default `cleanupPeriodDays`" if value is None else f"`cleanupPeriodDays` in {settings}"
    detail = f"{_LABEL} deletes transcripts after {count(days, 'day')} ({origin})."
    if days > _DEFAULT_RETENTION_DAYS:
        return Check(name, "ok", detail)
    return Check(
        name,
        "warn",
        f"{detail} backtrail keeps what it has read by then, but the session can no longer be resumed.",
        f'Put "cleanupPeriodDays": 365 in {settings}. `backtrail schedule --hourly` reads them in time.',
    )

"""The text of messages as Cursor sends them to a model."""

import re
from datetime import UTC, datetime, timedelta

from backtrail.base.clock import SHORT_MONTHS
from backtrail.base.regexes import regex
from backtrail.sources.readers.wrappers import Wrappers, tag_text

_INJECTED = Wrappers(
    (
        "additional_data",
        "agent_skills",
        "agent_transcripts",
        "attached_files",
        "cursor_commands",
        "external_links",
        "git_status",
        "image_files",
        "open_and_recently_viewed_files",
        "project_layout",
        "rules",
        "system_notification",
        "system_reminder",
        "timestamp",
        "user_info",
    )
)
_OPENING, _CLOSING = "<user_query>", "</user_query>"
_TIME = regex(
    r"([a-z]{3})[a-z]* (\d\d?), (\d{4}),?(?: at)? (\d\d?):(\d\d)(?::\d\d)?\s*([ap]m)?"
    r"\s*\((?:utc|gmt)(?:([+-])(\d\d?)(?::?(\d\d))?)?\)"
)
_PLACEHOLDER = regex(r"^\[REDACTED\]$|(?<!\S)\[REDACTED\]\s*\Z", re.MULTILINE)


def typed_text(message: str) -> str:
    """What the person typed, without the context that Cursor put around it."""
    before, opened, rest = message.partition(_OPENING)
    if opened and _CLOSING in rest and not before.endswith("`"):
        return rest.rpartition(_CLOSING)[0].strip()
    return "" if message.lstrip().startswith("<user_info>") else _INJECTED.strip(message)


def sent_at(message: str) -> float | None:
    """From `<timestamp>Thursday, May 28, 2026, 10:26 PM (UTC+2)</timestamp>`, whatever our locale."""
    stamp = tag_text(message.partition(_OPENING)[0], "timestamp") or ""
    if not (found := _TIME.search(stamp[:100].lower())):
        return None
    month, day, year, hour, minute, half, sign, hours_ahead, minutes_ahead = found.groups()
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    ahead = timedelta(hours=int(hours_ahead or 0), minutes=int(minutes_ahead or 0))
    try:
        local = datetime(int(year), SHORT_MONTHS.index(month) + 1, int(day), hours, int(minute), tzinfo=UTC)
        return (local + ahead if sign == "-" else local - ahead).timestamp()
    except (ValueError, OverflowError):
        return None


def reply_text(message: str) -> str:
    """Transcripts have a placeholder where the model's reasoning was."""
    return _PLACEHOLDER.sub("", message).strip()

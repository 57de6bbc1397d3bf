"""Copilot CLI's tokens: a row for each request in its own index, or else totals at each clean exit."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import apsw
from msgspec import Struct, field

from backtrail.errors import SourceError
from backtrail.sources.base import Reading
from backtrail.sources.events import TokensUsed
from backtrail.sources.readers.sqlite import query_database, select_rows
from backtrail.sources.readers.tokens import token_count, tokens_used
from backtrail.sources.readers.values import mapping, moment, nested, text

_COLUMNS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_FIELDS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


def recorded_requests(
    folder: Path, session_id: str, agent_id: str | None, reading: Reading
) -> list[TokensUsed] | None:
    """Oldest first. None if the client kept no such rows for the session, so that only totals are known."""

    def select(connection: apsw.Connection) -> list[dict[str, Any]]:
        names = ("id", "agent_id", "model", "created_at", *_COLUMNS)
        condition = "WHERE session_id = ? ORDER BY id"
        return select_rows(connection, "assistant_usage_events", names, condition, session_id)

    database = folder / "session-store.db"
    try:
        rows = query_database(database, select) if database.is_file() else []
    except SourceError:
        reading.skip("of tokens in a session-store.db that cannot be read")
        return []
    return [_request(session_id, row) for row in rows if row["agent_id"] == agent_id] if rows else None


def _request(session_id: str, row: dict[str, Any]) -> TokensUsed:
    at = moment(row["created_at"])
    return tokens_used(f"{session_id}/{row['id']}", row["model"], at, row, _COLUMNS, cache_inside=True)


class Totals(Struct):
    """By model: the figures at the last exit, and the output that replies have reported since."""

    at_exit: dict[str, list[int]] = field(default_factory=dict)
    output_since: dict[str, int] = field(default_factory=dict)

    def reply(self, data: dict[str, Any], key: str, at: float | None) -> TokensUsed:
        """A reply has only its output, which is all that is known of a run that was killed."""
        model, output = text(data.get("model")), token_count(data, "outputTokens")
        self.output_since[model] = self.output_since.get(model, 0) + output
        return TokensUsed(key=text(data.get("messageId")) or key, model=model, at=at, output=output)

    def exit(self, data: dict[str, Any], key: str, at: float | None) -> Iterator[TokensUsed]:
        """What is not yet counted. The figures at an exit run on over resumes and forks."""
        unnamed = self.output_since.get("", 0)  # older replies do not name their model
        for model, metrics in mapping(data.get("modelMetrics")).items():
            now = [token_count(nested(metrics, "usage"), name) for name in _FIELDS]
            spent = [new - old for new, old in zip(now, self.at_exit.get(model, [0] * len(now)), strict=True)]
            self.at_exit[model] = now
            usage = dict(zip(_FIELDS, now if min(spent) < 0 else spent, strict=True))
            rest = max(0, usage["outputTokens"] - self.output_since.get(model, 0))
            usage["outputTokens"], unnamed = max(0, rest - unnamed), max(0, unnamed - rest)
            yield tokens_used(f"{key}/{model}", model, at, usage, _FIELDS, cache_inside=True)
        self.output_since = {}

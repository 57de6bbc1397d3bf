"""The tokens and usage limits in a Codex rollout."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from backtrail.sources.events import LimitSeen, TokensUsed
from backtrail.sources.readers.values import digest, integer, mapping, moment, text

Json = dict[str, Any]


class Meter(Struct):
    """`turn` and `total` are digests, of the current turn's id and of the last running total."""

    model: str = ""
    turn: int = 0
    total: int = 0
    has_records: bool = False
    has_answered: bool = False

    def recorded(self, record: Json, at: float | None) -> Iterator[TokensUsed]:
        self.has_records = True
        key = text(record.get("response_id")) or f"{self.turn}/{record.get('thread_token_usage')}/{at}"
        yield _tokens(key, text(record.get("model")) or self.model, mapping(record.get("usage")), at)

    def counted(self, info: Json, at: float | None) -> Iterator[TokensUsed]:
        """Older rollouts only repeat a running total. A request was made whenever that moves."""
        total = mapping(info.get("total_token_usage"))
        seen = digest(f"{total.get('input_tokens')}/{total.get('output_tokens')}")
        if self.has_records or not total or seen == self.total:
            return
        self.total = seen
        # A fork's total starts from its parent's.
        if self.has_answered:
            yield _tokens(f"{self.turn}/{seen}", self.model, mapping(info.get("last_token_usage")), at)


def limits_seen(limits: Json, at: float | None) -> Iterator[LimitSeen]:
    # Another id is the allowance of one model, which would pass for the account's.
    if not at or limits.get("limit_id") not in (None, "codex"):
        return
    for window in (mapping(limits.get("primary")), mapping(limits.get("secondary"))):
        minutes, used = integer(window.get("window_minutes")), window.get("used_percent")
        if minutes and isinstance(used, int | float):
            wait = integer(window.get("resets_in_seconds"))
            resets_at = moment(window.get("resets_at") if wait is None else at + wait)
            yield LimitSeen(window_minutes=minutes, used_percent=used, at=at, resets_at=resets_at)


def _tokens(key: str, model: str, usage: Json, at: float | None) -> TokensUsed:
    every, read, written, output = (
        integer(usage.get(f"{name}_tokens")) or 0
        for name in ("input", "cached_input", "cache_write_input", "output")
    )
    uncached = max(0, every - read - written)
    return TokensUsed(
        key=key, model=model, at=at, input=uncached, output=output, cache_read=read, cache_write=written
    )

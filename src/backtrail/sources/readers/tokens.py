"""Token counts, which agents report with the cache either inside or outside the input."""

from collections.abc import Sequence
from typing import Any

from backtrail.sources.events import TokensUsed
from backtrail.sources.readers.values import integer, nested, text


def token_count(usage: Any, field: str) -> int:
    """`field` is a dotted path, or several joined by `+` for their sum. A missing one counts as 0."""
    return sum(max(0, integer(nested(usage, name)) or 0) for name in field.split("+") if name)


def tokens_used(
    key: str, model: Any, at: float | None, usage: Any, fields: Sequence[str], *, cache_inside: bool = False
) -> TokensUsed:
    """`fields` name the input, the output and, if the agent has them, cache reads and cache writes."""
    sent, output, read, written = (token_count(usage, field) for field in [*fields, "", ""][:4])
    uncached = max(0, sent - read - written) if cache_inside else sent
    return TokensUsed(
        key=key, model=text(model), at=at, input=uncached, output=output, cache_read=read, cache_write=written
    )

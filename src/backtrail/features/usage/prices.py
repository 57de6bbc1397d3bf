"""What tokens cost: the user's own prices, or else the list prices in genai-prices."""

import os
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from importlib.util import find_spec

from msgspec import Struct, json

from backtrail.base.clock import DAY
from backtrail.base.config import PriceSetting
from backtrail.core.workspace import Workspace
from backtrail.store import usage as stored
from backtrail.store.usage import Spent

# Raise this when `Rate`, or how it is made, changes.
_VERSION = 1


class Rate(Struct, kw_only=True):
    """US dollars for a million tokens, in a prompt larger than `above`.

    It holds from `since` on, and in `hours`: from one second of the UTC day to another.
    """

    input: float
    output: float
    cache_read: float
    cache_write: float
    long_cache_write: float
    above: int = -1
    since: float = 0
    hours: tuple[int, int] | None = None

    def applies_to(self, spent: Spent) -> bool:
        at = spent.at or 0
        if self.hours and (at - self.hours[0]) % DAY >= (self.hours[1] - self.hours[0]) % DAY:
            return False
        return at >= self.since and spent.largest_prompt > self.above


def cost_of(spent: Spent, rates: Sequence[Rate]) -> float | None:
    """The last rate that applies counts. None if there are no rates."""
    if not rates:
        return None
    rate = next((rate for rate in reversed(rates) if rate.applies_to(spent)), rates[0])
    long = min(spent.long_cache_write, spent.cache_write)
    return (
        spent.input * rate.input
        + spent.output * rate.output
        + spent.cache_read * rate.cache_read
        + (spent.cache_write - long) * rate.cache_write
        + long * rate.long_cache_write
    ) / 1e6


def rates_for(workspace: Workspace, models: Collection[str]) -> dict[str, list[Rate]]:
    """An unknown model has none."""
    chosen = {model: _own_rates(workspace.settings.prices, model) for model in models}
    return chosen | _listed(workspace, [model for model, rates in chosen.items() if not rates])


def _own_rates(prices: Sequence[PriceSetting], model: str) -> list[Rate]:
    for price in prices:
        if price.model.lower() == model.lower() or fnmatchcase(model.lower(), price.model.lower()):
            read = price.input if price.cache_read is None else price.cache_read
            write = price.input if price.cache_write is None else price.cache_write
            return [
                Rate(
                    input=price.input,
                    output=price.output,
                    cache_read=read,
                    cache_write=write,
                    long_cache_write=write,
                )
            ]
    return []


def _listed(workspace: Workspace, models: list[str]) -> dict[str, list[Rate]]:
    """The table is slow to load, so the store remembers what it said until it is upgraded."""
    if not models:
        return {}
    spec = find_spec("genai_prices")
    assert spec
    assert spec.origin
    table = os.stat(os.path.join(os.path.dirname(spec.origin), "data.py"))
    edition = f"{_VERSION}:{table.st_size}:{table.st_mtime_ns}"
    known = stored.load_prices(workspace.store, edition)
    if missing := [model for model in models if model not in known]:
        from backtrail.features.usage.price_table import list_rates

        found = {model: json.encode(list_rates(model)) for model in missing}
        stored.save_prices(workspace.store, edition, found)
        known |= found
    return {model: json.decode(known[model], type=list[Rate]) for model in models}

"""Reading a model's list prices from the table that comes with genai-prices. It downloads nothing."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

from genai_prices import types
from genai_prices.data_snapshot import get_snapshot

from backtrail.base.log import ignoring
from backtrail.features.usage.prices import Rate

Price = Decimal | types.TieredPrices | None


def list_rates(model: str) -> list[Rate]:
    listed = _find(model)
    if listed is None:
        return []
    if isinstance(listed.prices, types.ModelPrice):
        return _rates(listed.prices)
    return [_when(rate, each.constraint) for each in listed.prices for rate in _rates(each.prices)]


def _find(model: str) -> types.ModelInfo | None:
    """Agents that use many providers write `provider/model`."""
    provider, _, name = model.partition("/")
    readings = [(name, provider), (model.rpartition("/")[2], None)] if name else [(model, None)]
    for reference, provider_id in readings:
        with ignoring(LookupError):
            return get_snapshot().find_provider_model(reference, None, provider_id, None)[1]
    return None


def _rates(prices: types.ModelPrice) -> list[Rate]:
    if prices.input_mtok is None or prices.output_mtok is None:
        return []
    read = _or(prices.cache_read_mtok, prices.input_mtok)
    write = _or(prices.cache_write_mtok, prices.input_mtok)
    long_write = _or(prices.cache_write_1h_mtok, write)
    every = (prices.input_mtok, prices.output_mtok, read, write, long_write)
    starts = {tier.start for price in every if isinstance(price, types.TieredPrices) for tier in price.tiers}
    return [
        Rate(
            input=_at(prices.input_mtok, start),
            output=_at(prices.output_mtok, start),
            cache_read=_at(read, start),
            cache_write=_at(write, start),
            long_cache_write=_at(long_write, start),
            above=start,
        )
        for start in (-1, *sorted(starts))
    ]


def _or(price: Price, otherwise: Price) -> Price:
    return otherwise if price is None else price


def _at(price: Price, start: int) -> float:
    if isinstance(price, types.TieredPrices):
        return float([price.base, *(tier.price for tier in price.tiers if tier.start <= start)][-1])
    return float(price or 0)


def _when(rate: Rate, constraint: types.StartDateConstraint | types.TimeOfDateConstraint | None) -> Rate:
    if isinstance(constraint, types.StartDateConstraint):
        rate.since = datetime.combine(constraint.start_date, time(), UTC).timestamp()
    elif constraint:
        rate.hours = _second_of_day(constraint.start_time), _second_of_day(constraint.end_time)
    return rate


def _second_of_day(moment: time) -> int:
    return int(datetime.combine(date(1970, 1, 1), moment, moment.tzinfo or UTC).timestamp())

"""Tokens, money and usage windows, in words that are the same on the terminal and on a page."""

from backtrail.model import Usage

ESTIMATE = "Cost is an estimate at list prices. A subscription is billed differently."


def tokens(usage: Usage) -> int:
    return usage.input + usage.output + usage.cache_read + usage.cache_write


def compact(number: int) -> str:
    """`950`, `12.3k`, `4.1M`."""
    for suffix, unit in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if number >= max(unit * 0.99995, 1000):
            return f"{number / unit:.1f}{suffix}"
    return str(number)


def dollars(usage: Usage) -> str:
    """A `+` says that some of the tokens have no price."""
    if usage.cost is None:
        return "unpriced"
    amount = "<$0.01" if 0 < usage.cost < 0.005 else f"${usage.cost:,.2f}"
    return amount + ("+" if usage.unpriced_models else "")


def usage_words(usage: Usage) -> str:
    cost = "unpriced" if usage.cost is None else f"{dollars(usage)} at list prices"
    return f"{compact(tokens(usage))} tokens, {cost}"


def window_name(minutes: int) -> str:
    # Some versions of Codex report a window as a minute short.
    hours = round(minutes / 60)
    if abs(minutes - hours * 60) > 1 or not hours:
        return f"{minutes}-minute"
    if hours % 24:
        return f"{hours}-hour"
    return {24: "daily", 168: "weekly"}.get(hours, f"{hours // 24}-day")

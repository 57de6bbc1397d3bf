"""A request's query parameters, checked as the command line checks its options."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, TypeVar

from starlette.datastructures import QueryParams

from backtrail.base.scrub import repair
from backtrail.base.text.prose import clip
from backtrail.core.sessions.filters import Filters
from backtrail.errors import InputError

_LARGEST = 10**9
_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False}

Choice = TypeVar("Choice", bound=str)


class Parameters:
    """A blank one counts as absent, as a form sends it. Unknown ones are ignored: editors add their own."""

    def __init__(self, query: QueryParams) -> None:
        self._query = query

    def texts(self, name: str) -> list[str]:
        return [text for value in self._query.getlist(name) if (text := repair(value).strip())]

    def text(self, name: str) -> str | None:
        return next(reversed(self.texts(name)), None)

    def numbers(self, name: str, least: int = 1, most: int = _LARGEST) -> list[int]:
        return [_number(name, typed, least, most) for typed in self.texts(name)]

    def number(self, name: str, least: int = 1, most: int = _LARGEST) -> int | None:
        return None if (typed := self.text(name)) is None else _number(name, typed, least, most)

    def offset(self) -> int:
        return self.number("offset", least=0) or 0

    def switch(self, name: str) -> bool:
        if (typed := self.text(name)) is None:
            return False
        if typed.lower() not in _SWITCH:
            raise _bad(name, typed, "true or false")
        return _SWITCH[typed.lower()]

    def choice(self, name: str, choices: Sequence[Choice]) -> Choice | None:
        if (typed := self.text(name)) is None:
            return None
        for choice in choices:
            if choice == typed.lower():
                return choice
        raise _bad(name, typed, f"one of {', '.join(choices)}")

    def days(self) -> tuple[date, date] | None:
        """The first and the last of the `days` that end with `day`."""
        if (typed := self.text("day")) is None:
            return None
        try:
            last = date.fromisoformat(typed)
            return last - timedelta(days=(self.number("days") or 1) - 1), last
        except (ValueError, OverflowError):
            raise _bad("day", typed, "a date such as 2026-03-31") from None

    def filters(self, **others: Any) -> Filters:
        """Those that listing and searching share, and the route's own."""
        return Filters.parse(
            project=self.text("project"),
            source=self.texts("source"),
            cwd=self.text("cwd"),
            branch=self.text("branch"),
            since=self.text("since"),
            until=self.text("until"),
            everything=self.switch("all"),
            **others,
        )

    def kept(self, *names: str) -> dict[str, list[str]]:
        """For a link to the same view with something else changed."""
        return {name: self.texts(name) for name in names}


def day_parameters(first: date, last: date) -> dict[str, object]:
    """What `Parameters.days` reads."""
    return {"day": last, "days": None if first == last else (last - first).days + 1}


def _number(name: str, typed: str, least: int, most: int) -> int:
    if not (typed.isdecimal() and len(typed) <= len(str(_LARGEST)) and least <= int(typed) <= most):
        raise _bad(name, typed, f"a whole number from {least} to {most}")
    return int(typed)


def _bad(name: str, typed: str, expected: str) -> InputError:
    return InputError(f"{name} cannot be {clip(typed, 80)!r}. Give {expected}.")

"""A request's query parameters, checked as the command line checks its options."""

from collections.abc import Sequence
from typing import Any, TypeVar

from starlette.datastructures import QueryParams

from backtrail.base.clock import parse_moment
from backtrail.base.scrub import repair
from backtrail.base.text.prose import clip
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

    def number(self, name: str, least: int = 1, most: int = _LARGEST) -> int | None:
        if (typed := self.text(name)) is None:
            return None
        if not (typed.isdecimal() and len(typed) <= len(str(_LARGEST)) and least <= int(typed) <= most):
            raise _bad(name, typed, f"a whole number from {least} to {most}")
        return int(typed)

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

    def filters(self) -> dict[str, Any]:
        """The four that listing, searching and asking share, under the features' names."""
        return filters(self.text("project"), self.texts("source"), self.text("since"), self.text("until"))

    def kept(self, *names: str) -> dict[str, list[str]]:
        """For a link to the same view with something else changed."""
        return {name: self.texts(name) for name in names}


def filters(project: str | None, sources: list[str], since: str | None, until: str | None) -> dict[str, Any]:
    return {
        "project": repair(project) if project else None,
        "sources": sources,
        "since": parse_moment(clip(since, 80)) if since else None,
        "until": parse_moment(clip(until, 80), end_of_day=True) if until else None,
    }


def _bad(name: str, typed: str, expected: str) -> InputError:
    return InputError(f"{name} cannot be {clip(typed, 80)!r}. Give {expected}.")

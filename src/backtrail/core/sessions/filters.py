"""What the user wants to see, the same for every front end and every operation."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, Self

from msgspec import Struct, structs

from backtrail.base.clock import parse_moment
from backtrail.base.scrub import repair
from backtrail.base.text.prose import clip

Kind = Literal["session", "note", "document"]
Within = Literal["prose", "commands", "files", "output", "code"]
# A date or an age such as "3d", as on the command line, or a datetime.
Moment = str | datetime | None

_SHORT_NAMES = {"claude": "claude-code"}


def source_name(typed: str) -> str:
    """A source's own name, for one that people call by its program's."""
    return _SHORT_NAMES.get(typed, typed)


class Filters(Struct, frozen=True, kw_only=True):
    """`project` is a name or a path, and `cwd` a folder in or below which the session began.

    `since` and `until` keep the sessions that had a turn between them.
    `everything` adds archived and automated sessions. `kind`, `within` and `tags` apply to a search.
    """

    project: str | None = None
    sources: tuple[str, ...] = ()
    cwd: str | None = None
    since: float | None = None
    until: float | None = None
    everything: bool = False
    pinned: bool = False
    kind: Kind | None = None
    within: Within | None = None
    tags: tuple[str, ...] = ()
    branch: str | None = None

    def __post_init__(self) -> None:
        structs.force_setattr(self, "sources", tuple(map(source_name, self.sources)))
        structs.force_setattr(self, "branch", repair(self.branch) if self.branch else None)

    @classmethod
    def parse(
        cls,
        *,
        project: str | None = None,
        source: str | Sequence[str] = (),
        since: Moment = None,
        until: Moment = None,
        **others: Any,
    ) -> Self:
        """From values as people and programs give them."""
        return cls(
            project=repair(project) if project else None,
            sources=(source,) if isinstance(source, str) else tuple(source),
            since=_seconds(since),
            until=_seconds(until, end_of_day=True),
            **others,
        )


NO_FILTERS = Filters()
EVERYTHING = Filters(everything=True)


def _seconds(moment: Moment, *, end_of_day: bool = False) -> float | None:
    if isinstance(moment, str):
        return parse_moment(clip(moment, 80), end_of_day=end_of_day)
    return moment.timestamp() if moment else None

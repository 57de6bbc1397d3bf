"""A rewind removes nothing: the next prompt just names the same parent as the one that it replaces."""

from collections.abc import Iterator

from msgspec import Struct, field

from backtrail.sources.events import Follows
from backtrail.sources.readers.values import digest

_MOST_LEAD_ROWS = 8
# A prompt with no parent is also what a resume leaves when it loses the history.
# So that never passes for a rewind of more prompts than this.
_MOST_REWOUND_TO_THE_START = 3
_START = 0


class Chain(Struct):
    """Ids are digests. `lead` has the parents of the client's own rows that lead up to `last`."""

    last: int = 0
    lead: list[int] = field(default_factory=list)
    is_linked: bool = False
    prompts: int = 0

    def pass_by(self, row: str, parent: str, *, is_conversation: bool) -> None:
        self.is_linked |= bool(parent)
        self.lead = [] if is_conversation or not parent else self._parents(parent)[-_MOST_LEAD_ROWS:]
        self.last = digest(row)

    def before_typed(self, row: str, parent: str, *, is_prompt: bool, can_rewind: bool) -> Iterator[Follows]:
        if parent:
            yield from (Follows(place, row) for place in self._parents(parent))
        elif is_prompt and can_rewind and self._may_start_over():
            yield Follows(_START, row)
        self.prompts += is_prompt

    def _may_start_over(self) -> bool:
        is_short = self.is_linked and self.prompts <= _MOST_REWOUND_TO_THE_START
        return self.prompts == 0 or is_short

    def _parents(self, parent: str) -> list[int]:
        place = digest(parent)
        return [*self.lead, place] if place == self.last else [place]

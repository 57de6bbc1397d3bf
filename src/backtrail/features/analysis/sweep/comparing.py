"""Comparing each item with related earlier ones, to find reversals and contradictions."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from backtrail.base.regexes import regex
from backtrail.base.text.prose import clip, count
from backtrail.core.llm.errors import BadReply, ContextTooLong
from backtrail.core.llm.protocol import Message
from backtrail.features.analysis.calls import Calls, cut_to
from backtrail.features.analysis.documents.document import Kind
from backtrail.features.analysis.results import (
    Claim,
    Contradiction,
    Deadline,
    Decision,
    Quotation,
    may_overrule,
)
from backtrail.features.analysis.similarity import earlier_relatives, overlap, terms
from backtrail.features.analysis.sweep import forms
from backtrail.features.analysis.sweep.extraction import Item, is_worded_alike, share_words, wording
from backtrail.features.analysis.sweep.reading import Shortfalls

Relation = Literal["unrelated", "same", "settles", "reverses", "contradicts"]

INSTRUCTIONS = """\
Say how the later statement relates to each earlier one. Reply in JSON, with one of these for each:
unrelated: another matter, or both can hold.
same: it repeats it.
settles: it decides what was left open.
reverses: it knowingly replaces or cancels it.
contradicts: both cannot be true, and nobody says that anything changed.\
"""
_MOST_RELATIVES = 4
_LEAST_SIMILARITY = 0.08
_LEAST_OVERLAP_TO_SETTLE = 0.2
_FIGURE_OR_DENIAL = regex(r"\d+|\b(?:no|not|never)\b|n['’]t\b")
_REPLY_TOKENS = 100
# The summary comes after the comparisons, and needs a call too.
_COMPARING_SHARE = 0.98


class _Said(NamedTuple):
    item: Item
    source: Quotation


class Comparison:
    """Only verified items take part: an invented quote must not overturn a real decision."""

    def __init__(self, calls: Calls, items: Sequence[Item], kinds: Mapping[str, Kind]) -> None:
        self._calls, self._items, self._kinds = calls, items, kinds
        self._said = [_Said(item, item.source) for item in items if item.source]
        # From an item that is merely repeated or settled later to the one that stands for it.
        self._merged_into: dict[int, int] = {}
        self._contrasted: set[tuple[tuple[int, int], tuple[int, int]]] = set()
        self.contradictions: list[Contradiction] = []

    def run(self, shortfalls: Shortfalls) -> list[Item]:
        """The items that remain, with their final status."""
        texts = [f"{wording(item)} {source.excerpt}" for item, source in self._said]
        jobs = [
            (later, others)
            for later, related in enumerate(earlier_relatives(texts, _MOST_RELATIVES, _LEAST_SIMILARITY))
            if (
                others := [
                    n for n in related if not share_words(self._said[n].source, self._said[later].source)
                ]
            )
        ]
        failed = 0
        with shortfalls.noted():
            for (later, others), relations in self._calls.each("Comparing", self._ask, jobs):
                failed += not relations
                for earlier, relation in zip(others, relations, strict=False):
                    self._apply(relation, self._standing(earlier), later)
        if failed:
            shortfalls.add(f"{count(failed, 'comparison')} gave no usable reply.")
        gone = {id(self._said[index].item) for index in self._merged_into}
        return [item for item in self._items if id(item) not in gone]

    def _ask(self, job: tuple[int, list[int]]) -> list[Relation]:
        later, others = job
        room = self._calls.limit // 10
        names = [f"earlier_{number}" for number in range(1, len(others) + 1)]
        lines = [
            f"{name}: {cut_to(_described(self._said[index]), room)}"
            for name, index in zip([*names, "later"], [*others, later], strict=True)
        ]
        schema = forms.record(**dict.fromkeys(names, forms.choice(*get_args(Relation))))
        messages = [Message("system", INSTRUCTIONS), Message("user", "\n".join(lines))]
        try:
            reply = self._calls.structured(
                messages, dict[str, Relation], schema, _REPLY_TOKENS, _COMPARING_SHARE
            )
        except (BadReply, ContextTooLong):
            return []
        return [reply.get(name, "unrelated") for name in names]

    def _standing(self, index: int) -> int:
        while index in self._merged_into:
            index = self._merged_into[index]
        return index

    def _apply(self, relation: Relation, first: int, second: int) -> None:
        if first == self._standing(second) or relation == "unrelated":
            return
        earlier, later = self._said[first], self._said[second]
        overrules = may_overrule(later.source, earlier.source, self._kinds)
        # Going back to a reversed decision is a new decision.
        is_current = _status(earlier.item) != "reversed" and not self._was_contradicted(earlier)
        if relation == "same" and is_current and _can_be_same(earlier.item, later.item):
            self._merged_into.setdefault(second, first)
        elif _status(earlier.item) == "pending":
            if relation != "contradicts" and overrules and _can_settle(later.item, earlier.item):
                self._merged_into[first] = self._standing(second)
        elif relation in ("reverses", "contradicts") and _status(later.item) not in ("pending", "rejected"):
            self._oppose(earlier, later, is_reversal=relation == "reverses" and overrules)

    def _oppose(self, earlier: _Said, later: _Said, *, is_reversal: bool) -> None:
        old = earlier.item
        if isinstance(old, Decision):
            if old.reversed_by:
                return
            if is_reversal:
                old.reversed_by = later.source
                old.status = "rejected" if old.status == "rejected" else "reversed"
        elif isinstance(old, Deadline) and is_reversal:
            old.superseded_by = old.superseded_by or later.source
        self._contrast(earlier, later, "was replaced by" if is_reversal else "conflicts with")

    def _was_contradicted(self, said: _Said) -> bool:
        return any(said.source.order == first for first, _ in self._contrasted)

    def _contrast(self, earlier: _Said, later: _Said, verb: str) -> None:
        pair = (earlier.source.order, later.source.order)
        if pair not in self._contrasted:
            self._contrasted.add(pair)
            claims = [Claim(statement=wording(item), source=source) for item, source in (earlier, later)]
            old, new = (clip(claim.statement, 120).rstrip(".") for claim in claims)
            self.contradictions.append(Contradiction(description=f"“{old}” {verb} “{new}”", claims=claims))


def _status(item: Item) -> str | None:
    return item.status if isinstance(item, Decision) else None


def _can_be_same(first: Item, second: Item) -> bool:
    """A merge deletes a finding, so the model's word alone is not enough."""
    if type(first) is not type(second) or _status(first) != _status(second):
        return False
    marks = [set(_FIGURE_OR_DENIAL.findall(wording(item).casefold())) for item in (first, second)]
    return is_worded_alike(first, second) and (isinstance(first, Deadline) or marks[0] == marks[1])


def _can_settle(later: Item, pending: Item) -> bool:
    is_related = overlap(terms(wording(later)), terms(wording(pending))) >= _LEAST_OVERLAP_TO_SETTLE
    return is_related and _status(later) not in (None, "pending")


def _described(said: _Said) -> str:
    item, source = said
    state = {"pending": " (left open)", "rejected": " (voted down)"}.get(_status(item) or "", "")
    quote = f'{source.speaker or "Text"}: "{source.excerpt}"'
    return f"[{source.date or 'undated'}] {wording(item)}{state} | {quote}"

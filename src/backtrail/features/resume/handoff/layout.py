"""Fitting a brief's sections into a number of bytes. What one leaves of its share goes to the rest."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

_LEAST_ITEM_BYTES = 200
_LEAST_ONLY_ITEM_BYTES = 30
_MOST_ITEMS = 300
_GAP = " […] "


def size(text: str) -> int:
    return len(text.encode())


def head(text: str, room: int) -> str:
    kept = text[:room].encode()[: max(0, room - size("…"))].decode(errors="ignore")
    at_word = kept.rpartition(" ")[0]
    return (
        text
        if size(text[: room + 1]) <= room
        else (at_word if len(at_word) > len(kept) * 0.8 else kept).rstrip() + "…"
    )


def tail(text: str, room: int) -> str:
    return head(text[-room - 1 :][::-1], room)[::-1]


def ends(text: str, room: int) -> str:
    """A reply's conclusion and a log's verdict are at the end."""
    if size(text[: room + 1]) <= room or room < _LEAST_ITEM_BYTES:
        return head(text, room)
    half = (room - size(_GAP)) // 2
    return head(text, half).removesuffix("…") + _GAP + tail(text, half).removeprefix("…")


class Item(NamedTuple):
    """Items of a higher `rank` are kept longest. `shorten` cuts the text to a number of bytes."""

    text: str
    form: Literal["bullet", "quote", "code", "plain"] = "bullet"
    rank: float = 0
    shorten: Callable[[str, int], str] = head

    def render(self, room: int) -> str:
        # Always behind a prefix, so that no line of a transcript can pass for a heading of the brief.
        text = self.shorten(self.text, room)
        if self.form == "bullet":
            return "- " + textwrap.indent(text, "  ").lstrip()
        prefix = {"quote": "> ", "code": "    ", "plain": ""}[self.form]
        return "\n".join((prefix + line).rstrip() for line in text.split("\n"))


class Section(NamedTuple):
    heading: str
    items: Sequence[Item]
    share: float

    def fit(self, room: int) -> str:
        ranked = sorted(range(len(self.items)), key=lambda index: -self.items[index].rank)[:_MOST_ITEMS]
        number = _largest(1, len(ranked), lambda n: size(self._render(ranked[:n], _LEAST_ITEM_BYTES)) <= room)
        kept = ranked[:number]
        text = self._render(
            kept, _largest(_LEAST_ONLY_ITEM_BYTES, room, lambda each: size(self._render(kept, each)) <= room)
        )
        return text if size(text) <= room else ""

    def _render(self, kept: Sequence[int], item_room: int) -> str:
        text, was_bullet = f"## {self.heading}", False
        for item in (self.items[index] for index in sorted(kept)):
            is_bullet = item.form == "bullet"
            text += ("\n" if is_bullet and was_bullet else "\n\n") + item.render(item_room)
            was_bullet = is_bullet
        left_out = len(self.items) - len(kept)
        return text + (f"\n\n({left_out} more left out)\n\n" if left_out else "\n\n")


def lay_out(opening: str, sections: Sequence[Section], closing: str, room: int) -> str:
    opening = head(opening, room // 3) + "\n\n"
    closing = head(closing, room // 3) + "\n"
    left = room - size(opening + closing)
    filled = [section for section in sections if section.items]

    def body(scale: int) -> list[str]:
        return [section.fit(min(left, int(scale * section.share))) for section in filled]

    parts = body(_largest(0, left * 2, lambda scale: size("".join(body(scale))) <= left))
    return opening + "".join(parts) + closing


def _largest(low: int, high: int, fits: Callable[[int], bool]) -> int:
    """The largest number that fits, or `low` if none does."""
    if high <= low or fits(high):
        return max(low, high)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low

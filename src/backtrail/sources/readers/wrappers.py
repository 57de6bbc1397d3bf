"""The tags in which clients wrap text that they put in the user's mouth."""

import re
from collections.abc import Iterable


class Wrappers:
    """Removes `<tag ...>...</tag>` blocks with the given names, and keeps what the person typed."""

    def __init__(self, names: Iterable[str]) -> None:
        self._opening = re.compile(rf"(?<!`)<({'|'.join(names)})(?:\s[^<>]{{0,2000}})?>")

    def strip(self, text: str) -> str:
        kept, position = [], 0
        unclosed: set[str] = set()
        for opening in self._opening.finditer(text):
            name = opening[1]
            if opening.start() < position or name in unclosed:
                continue
            end = text.find(f"</{name}>", opening.end())
            if end < 0:
                unclosed.add(name)  # the person is writing about the tag
                continue
            kept.append(text[position : opening.start()])
            position = end + len(name) + len("</>")
        return ("".join(kept) + text[position:]).strip()


def tag_text(text: str, name: str) -> str | None:
    """What stands between the first `<name>` and its `</name>`."""
    _, opened, rest = text.partition(f"<{name}>")
    inside, closed, _ = rest.partition(f"</{name}>")
    return inside.strip() if opened and closed else None

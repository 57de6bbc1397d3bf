"""An edit's lines, in a form that survives changes of spacing."""

from collections import Counter
from collections.abc import Iterable

from backtrail.base.text.diffs import changed_lines, hunks_of
from backtrail.model import Edit


def plain(line: str) -> str:
    return "".join(line.split())


def substance(lines: Iterable[str]) -> int:
    return sum(character.isalnum() for line in lines for character in line)


def net_added(edit: Edit) -> Counter[str]:
    """How many more of each line there are. One that was only moved or indented has none."""
    hunks = hunks_of(edit.patch or "")
    added = Counter(map(plain, changed_lines(hunks, "+")))
    added.subtract(map(plain, changed_lines(hunks, "-")))
    return added


def new_sides(edit: Edit) -> list[list[tuple[str, bool]]]:
    """For each hunk, the lines that it left behind and whether it added them. Blank ones are left out."""
    sides: list[list[tuple[str, bool]]] = []
    for line in hunks_of(edit.patch or "").split("\n"):
        if line.startswith("@@"):
            sides.append([])
        elif line.startswith(("+", " ")) and (text := plain(line[1:])):
            sides[-1].append((text, line[0] == "+"))
    return sides


def is_at(edit: Edit, relative: str) -> bool:
    """Whether it may be of this file, in whichever checkout."""
    return f"/{edit.path}".replace("\\", "/").endswith("/" + relative.replace("\\", "/").lstrip("/"))

"""For `doctor`: whether an agent's newest files still have the fields that its reader relies on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from backtrail.base.text.prose import count
from backtrail.errors import SourceError
from backtrail.model import Check
from backtrail.sources.base import Reading, Ref
from backtrail.sources.readers.jsonl import read_objects
from backtrail.sources.readers.values import nested

Json = dict[str, Any]

# How many of the newest sessions a check of a database opens.
SAMPLE_SIZE = 20
_NEWEST_FILES = 5
_RECORDS_A_FILE = 500


class ExpectedFields(NamedTuple):
    """Records whose `key` is `value` have `fields`. If `is_usual`, nearly every session has such a record."""

    key: str
    value: str
    fields: tuple[str, ...]
    is_usual: bool = False


def moved(name: str, label: str, detail: str) -> Check:
    fix = f"Upgrade backtrail. If that does not help, report this line with your version of {label}."
    return Check(name, "fail", detail, fix)


def check_files(
    source: str,
    label: str,
    refs: Iterable[Ref],
    expected: Sequence[ExpectedFields],
    load: Callable[[str], Iterable[Json]] = lambda path: read_objects(path, Reading()),
) -> Iterator[Check]:
    """Nothing if there are no sessions. The newest file that has a kind of record speaks for it."""
    name = f"{source}: format"
    paths = list(dict.fromkeys(ref.path for ref in sorted(refs, key=lambda ref: -ref.modified)))
    files: dict[str, list[Json]] = {}
    for path in paths[:_NEWEST_FILES]:
        try:
            files[path] = list(islice(load(path), _RECORDS_A_FILE))
        except (OSError, SourceError) as error:
            yield Check(name, "fail", f"Cannot read {path}: {error}", "Check the file and its permissions.")
    if files:
        yield from check_records(name, label, files, expected)


def check_records(
    name: str, label: str, by_place: dict[str, list[Json]], expected: Sequence[ExpectedFields]
) -> list[Check]:
    problems = [found for mark in expected if (found := _check(name, label, by_place, mark))]
    looked_at = count(len(by_place), "newest session")
    return problems or [Check(name, "ok", f"The known fields are in place in the {looked_at}.")]


def _check(name: str, label: str, by_place: dict[str, list[Json]], mark: ExpectedFields) -> Check | None:
    kind = f"`{mark.key}` is `{mark.value}`"
    for place, records in by_place.items():
        if matching := [record for record in records if nested(record, mark.key) == mark.value]:
            lost = [f"`{f}`" for f in mark.fields if all(nested(record, f) is None for record in matching)]
            detail = f"In {place}, records whose {kind} have no {' or '.join(lost)}."
            return moved(name, label, detail) if lost else None
    if not mark.is_usual:
        return None
    check = moved(name, label, f"No record's {kind} in the newest sessions, such as {next(iter(by_place))}.")
    check.status = "warn"  # they may all have been closed unused
    return check


def unreadable(name: str, error: SourceError) -> Check:
    return Check(name, "fail", str(error), "Make the file readable, or quit the agent, and run doctor again.")

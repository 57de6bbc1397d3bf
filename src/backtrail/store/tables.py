"""Every kept table, and what each of its text columns holds.

Scrubbing again, forgetting, the integrity check and salvage all follow from this. `schema.py` creates the
tables. A test fails for a table, or a text or blob column, that is not declared here.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, get_args

from msgspec import json

from backtrail.base.scrub import Cleaner
from backtrail.model import Ending, Role, SessionKind, Todo
from backtrail.store import outputs
from backtrail.store.records import FileChange


class Content(NamedTuple):
    """`scrub` gives a value with its secrets removed. `check` raises if the value is garbled."""

    scrub: Callable[[Cleaner, Any], Any] | None = None
    check: Callable[[Any], object] | None = None


class Table(NamedTuple):
    """`loss` is what the user is told was lost when salvage cannot read the whole table.

    It is None for a cache, which comes back from the files: that is emptied instead of scrubbed, and not
    salvaged. `erase` is SQL that removes what the table holds of the session `:pk`, `:source`, `:id`,
    where no foreign key to `sessions` does so. `marks` are the user's own, and follow a session that moves
    to another source. `is_recognisable` rows cannot be mistaken for another table's in a damaged file.
    """

    name: str
    loss: str | None
    columns: Mapping[str, Content]
    erase: str | None = None
    marks: bool = False
    is_recognisable: bool = False
    rows_at_once: int = 2000


def in_json(shape: Any, scrub: Callable[[Cleaner, Any], Any]) -> Content:
    return Content(
        scrub=lambda clean, stored: json.encode(scrub(clean, json.decode(stored))).decode(),
        check=lambda stored: json.decode(stored, type=shape),
    )


def one_of(choices: Any) -> Content:
    return Content(check=get_args(choices).index)


def _scrub_block(clean: Cleaner, data: bytes) -> bytes:
    before = outputs.unpack(data)
    after = {key: clean(text) for key, text in before.items()}
    return data if after == before else outputs.pack(after).data


def _scrub_hunks(clean: Cleaner, data: bytes) -> bytes:
    before = outputs.unpack_text(data)
    return data if (after := clean(before)) == before else outputs.pack_text(after)


def _scrub_target(clean: Cleaner, target: str) -> str:
    """A project's path. A session's `source:id` has no separator, and must go on naming that session."""
    return clean.path(target) if "/" in target or "\\" in target else target


PROSE = Content(scrub=lambda clean, text: clean(text))
PATH = Content(scrub=lambda clean, path: clean.path(path))
# An id or a word of our own. Rows are found by it, so it never changes.
KEY = Content()
# In a cache, which is emptied when the rules change.
CACHED = Content()

# A table comes after those that it refers to.
TABLES = (
    Table("meta", "the list of backups", {"name": KEY, "value": KEY}),
    Table(
        "sessions",
        "titles and folders",
        {
            **dict.fromkeys(("source", "id", "host", "parent_id", "forked_from", "continued_from"), KEY),
            **dict.fromkeys(("origin_machine", "shared_by"), KEY),
            **dict.fromkeys(("origin_repository", "git_address"), PATH),
            **dict.fromkeys(("cwd", "repository", "worktree", "branch", "source_path"), PATH),
            **dict.fromkeys(
                ("agent_title", "user_title", "opening", "ending_detail", "plan", "subject"), PROSE
            ),
            "kind": one_of(SessionKind),
            "ending": one_of(Ending),
            "metadata": in_json(dict[str, Any], lambda clean, metadata: clean.deep(metadata)),
            "todos": in_json(
                list[Todo], lambda clean, todos: [todo | {"text": clean(todo["text"])} for todo in todos]
            ),
        },
        erase="DELETE FROM sessions WHERE pk = :pk",
        is_recognisable=True,
    ),
    Table(
        "turns",
        "turns",
        {
            "role": one_of(Role),
            "kind": KEY,
            "status": KEY,
            "tool": PROSE,
            "text": PROSE,
            "paths": in_json(list[str], lambda clean, paths: [clean.path(path) for path in paths]),
        },
        is_recognisable=True,
    ),
    Table(
        "output_blocks",
        "tool output",
        {"data": Content(_scrub_block, outputs.unpack)},
        is_recognisable=True,
        rows_at_once=40,
    ),
    Table(
        "edits",
        "diffs",
        {
            "path": PATH,
            "moved_from": PATH,
            "change": one_of(FileChange),
            "hunks": Content(_scrub_hunks, outputs.unpack_text),
        },
        is_recognisable=True,
        rows_at_once=200,
    ),
    Table("commits", "commits", {"hash": KEY, "subject": PROSE, "branch": PATH}, is_recognisable=True),
    Table("pull_requests", "pull requests", {"url": PATH}, is_recognisable=True),
    Table("requests", "token counts", {"model": PATH}, is_recognisable=True),
    Table("limits", "usage limits", {"source": KEY}),
    Table(
        "mark_times",
        "when marks were made",
        {"kind": KEY, "target": Content(_scrub_target)},
        erase="DELETE FROM mark_times WHERE target = :source || ':' || :id AND kind != 'forget'",
    ),
    Table(
        "synced",
        "what other machines have",
        {"source": KEY, "id": KEY},
        erase="DELETE FROM synced WHERE source = :source AND id = :id",
    ),
    Table("pins", "pins", {"note": PROSE}, marks=True),
    Table("names", "names", {"chosen": PROSE, "generated": PROSE}, marks=True),
    Table(
        "set_aside",
        "done and snooze marks",
        {"scope": KEY, "target": Content(_scrub_target)},
        erase="DELETE FROM set_aside WHERE scope = 'session' AND target = :source || ':' || :id",
    ),
    Table(
        "tombstones",
        "marks of forgotten sessions (forget those again)",
        {**dict.fromkeys(("source", "id", "reason", "family"), KEY), "project": PATH},
    ),
    Table(
        "checkpoints",
        None,
        dict.fromkeys(
            ("source", "id", "path", "fingerprint", "version", "watched", "skipped", "state"), CACHED
        ),
        # The fingerprint stays, so that an unchanged file is not read again.
        erase="""UPDATE checkpoints SET state = NULL, watched = NULL, skipped = NULL
                 WHERE source = :source AND id = :id""",
    ),
    Table(
        "notes",
        None,
        dict.fromkeys(("path", "fingerprint", "title", "tags", "project_path", "text", "summary"), CACHED),
    ),
)

ARCHIVE = tuple(table for table in TABLES if table.loss)
CACHES = tuple(table for table in TABLES if not table.loss)

"""Which text of a session goes into which lane of the index."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec import json

from backtrail.base.regexes import regex
from backtrail.base.text.chunks import Piece
from backtrail.base.text.diffs import changed_lines
from backtrail.store import outputs, sessions
from backtrail.store.database import Store
from backtrail.store.search_schema import Lane
from backtrail.store.search_writes import IndexedTurn, packed_diffs
from backtrail.store.sessions import SessionRow
from backtrail.store.summaries import summary_text
from backtrail.store.work import load_commits

_LABELS = {"user": "prompt", "assistant": "reply", "task": "prompt", "recap": "summary", "plan": "plan"}
_USUAL_BRANCHES = ("main", "master", "HEAD")
_ERROR_WORD = regex(r"error|exception|fail|fatal|panic|denied|refused|not found|no such")
_ERROR_LINES = 3
_ERROR_LINE_CHARACTERS = 240


def turn_pieces(store: Store, row: SessionRow, lane: Lane, turns: Sequence[IndexedTurn]) -> Iterator[Piece]:
    has_code = lane == Lane.CODE and turns
    diffs = packed_diffs(store, row.pk, turns[0].number, turns[-1].number) if has_code else {}
    block = lru_cache(maxsize=1)(lambda number: outputs.load_block(store, number))
    for turn in turns:
        if lane == Lane.PROSE:
            label = _LABELS.get(turn.kind or turn.tool or turn.role, "message")
            yield Piece(turn.number, label, turn.text)
        elif lane == Lane.COMMANDS:
            yield Piece(turn.number, "command", turn.text)
        elif lane == Lane.FILES:
            paths = (_relative(path, row.cwd) for path in json.decode(turn.paths or "[]"))
            yield Piece(turn.number, "file", "\n".join(paths))
        elif lane == Lane.CODE:
            yield Piece(turn.number, "code", _written_lines(diffs[turn.number]))
        elif turn.output_block is None:
            yield Piece(turn.number, "error", turn.text)
        else:
            yield Piece(turn.number, "error", _error_lines(block(turn.output_block).get(turn.key, "")))


def session_pieces(store: Store, row: SessionRow) -> dict[Lane, list[Piece]]:
    """What is known about the session as a whole, less what a fork only copied from its origin."""
    origin = sessions.session_by_id(store, row.source, row.forked_from) if row.forked_from else None
    copied = set(_described(store, origin)) if origin else set()
    own = [piece for piece in dict.fromkeys(_described(store, row)) if piece not in copied]
    branch = row.branch if row.branch not in _USUAL_BRANCHES else None
    return {
        Lane.TITLE: [piece for piece in own if piece.label == "title"],
        Lane.ABOUT: [piece for piece in own if piece.label != "title"],
        Lane.PLACE: [Piece(0, "project", row.project or ""), Piece(0, "branch", branch or "")],
    }


def _described(store: Store, row: SessionRow) -> Iterator[Piece]:
    # Not `row.subject`: it quotes a prompt or a commit, whose words would then count twice.
    for title in (row.chosen, row.user_title, row.generated, row.agent_title):
        yield Piece(0, "title", title or "")
    yield Piece(0, "summary", summary_text(store, row.pk) or "")
    items = sessions.work_items(store, row.pk)
    yield Piece(0, "plan", items.plan or "")
    for todo in items.todos:
        yield Piece(0, "todo", todo.text)
    for commit in load_commits(store, [row.pk]):
        yield Piece(commit.turn, "commit", f"{commit.hash} {commit.subject}")


def _relative(path: str, cwd: str | None) -> str:
    """The folders above the project are in every path, and would match every session."""
    is_inside = cwd and path.startswith((f"{cwd}/", f"{cwd}\\"))
    return path[len(cwd or "") + 1 :] if is_inside else path


def _written_lines(diffs: list[bytes]) -> str:
    """Each added line once. Indentation and lone brackets would only take up room."""
    added = (line.strip() for diff in diffs for line in changed_lines(outputs.unpack_text(diff), "+"))
    return "\n".join(line for line in dict.fromkeys(added) if any(map(str.isalnum, line)))


def _error_lines(output: str) -> str:
    """What a failed call said of its failure. These lines rank above the rest of its output."""
    lines = [line.strip()[:_ERROR_LINE_CHARACTERS] for line in output.strip().split("\n")]
    named = list(dict.fromkeys(line for line in lines if _ERROR_WORD.search(line.lower())))
    if len(named) > _ERROR_LINES:
        named = [named[0], *named[1 - _ERROR_LINES :]]
    return "\n".join(named or lines[-1:])
